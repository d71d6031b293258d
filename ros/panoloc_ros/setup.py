from setuptools import setup

setup(
    name="panoloc_ros",
    version="0.2.0",
    python_requires=">=3.10",
    packages=["panoloc_ros"],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/panoloc_ros"]),
        ("share/panoloc_ros", ["package.xml"]),
        ("share/panoloc_ros/launch", ["launch/panoloc.launch.xml"]),
    ],
    entry_points={"console_scripts": ["node = panoloc_ros.node:main"]},
)
