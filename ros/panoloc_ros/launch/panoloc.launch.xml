<launch>
  <arg name="params" description="A YAML file of the node's parameters"/>
  <arg name="image" default="image"/>
  <arg name="camera_info" default="camera_info"/>
  <arg name="odom" default="odom"/>
  <arg name="imu" default="imu"/>
  <arg name="cmd_vel" default="cmd_vel"/>

  <node pkg="panoloc_ros" exec="node" name="panoloc" output="screen">
    <param from="$(var params)"/>
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="odom" to="$(var odom)"/>
    <remap from="imu" to="$(var imu)"/>
    <remap from="cmd_vel" to="$(var cmd_vel)"/>
  </node>
</launch>
