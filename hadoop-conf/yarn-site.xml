<?xml version="1.0"?>
<!-- The development cluster. Whatever a task can observe keeps Hadoop's default: its home
     directory, the virtual-memory check and the container sizes. -->
<configuration>
  <property><name>yarn.resourcemanager.hostname</name><value>localhost</value></property>
  <property><name>yarn.nodemanager.aux-services</name><value>mapreduce_shuffle</value></property>
  <property><name>yarn.application.classpath</name><value>@CLASSPATH@</value></property>
  <!-- JAVA_TOOL_OPTIONS has what Hadoop needs to run on Java 25. -->
  <property><name>yarn.nodemanager.env-whitelist</name><value>JAVA_HOME,JAVA_TOOL_OPTIONS,PATH,LANG</value></property>
  <!-- The nodes share this machine's memory, cores and disk. -->
  <property><name>yarn.nodemanager.resource.memory-mb</name><value>@MEMORY_MB@</value></property>
  <property><name>yarn.nodemanager.resource.cpu-vcores</name><value>@CONTAINERS@</value></property>
  <property><name>yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage</name><value>99</value></property>
  <!-- Detect a stopped cluster or a lost node in seconds, not minutes. -->
  <property><name>yarn.resourcemanager.connect.max-wait.ms</name><value>60000</value></property>
  <property><name>yarn.resourcemanager.connect.retry-interval.ms</name><value>500</value></property>
  <property><name>yarn.nm.liveness-monitor.expiry-interval-ms</name><value>30000</value></property>
  <property><name>yarn.client.nodemanager-connect.max-wait-ms</name><value>10000</value></property>
  <property><name>yarn.client.nodemanager-connect.retry-interval-ms</name><value>1000</value></property>
  <!-- Short heartbeats halve the time of a small job. -->
  <property><name>yarn.resourcemanager.nodemanagers.heartbeat-interval-ms</name><value>100</value></property>
</configuration>
