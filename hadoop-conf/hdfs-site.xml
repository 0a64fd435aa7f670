<?xml version="1.0"?>
<!-- The development cluster. -->
<configuration>
  <property><name>dfs.replication</name><value>@REPLICATION@</value></property>
  <property><name>dfs.namenode.safemode.extension</name><value>0</value></property>
  <property><name>dfs.heartbeat.interval</name><value>1</value></property>
  <property><name>dfs.client.block.write.locateFollowingBlock.initial.delay.ms</name><value>20</value></property>
</configuration>
