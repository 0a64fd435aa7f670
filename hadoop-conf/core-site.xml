<?xml version="1.0"?>
<!-- The development cluster. scripts/cluster_files.py fills in each @NAME@. -->
<configuration>
  <property><name>fs.defaultFS</name><value>hdfs://localhost:8020</value></property>
  <property><name>hadoop.tmp.dir</name><value>@STATE@/data</value></property>
  <!-- Fail quickly when the cluster is down. -->
  <property><name>ipc.client.connect.max.retries</name><value>3</value></property>
  <!-- For tests, S3 is a moto server in the cluster's network namespace. -->
  <property><name>fs.s3a.endpoint</name><value>http://localhost:5000</value></property>
  <property><name>fs.s3a.endpoint.region</name><value>us-east-1</value></property>
  <property><name>fs.s3a.path.style.access</name><value>true</value></property>
  <property><name>fs.s3a.aws.credentials.provider</name><value>org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider</value></property>
  <property><name>fs.s3a.access.key</name><value>testing</value></property>
  <property><name>fs.s3a.secret.key</name><value>testing</value></property>
  <!-- For tests of another scheme: viewfs://mounts/ shows two directories of HDFS. -->
  <property><name>fs.viewfs.mounttable.mounts.link./data</name><value>hdfs://localhost:8020/tests</value></property>
  <property><name>fs.viewfs.mounttable.mounts.link./user</name><value>hdfs://localhost:8020/user</value></property>
</configuration>
