"""Build the package from the facts in settings.ini."""

from configparser import ConfigParser

from setuptools import find_namespace_packages, setup

config = ConfigParser(default_section="unused")
config.read("settings.ini", encoding="utf-8")
settings = config["DEFAULT"]

setup(
    version=settings["version"],
    description=settings["description"],
    python_requires=">=" + settings["min_python"],
    install_requires=settings["requirements"].split(),
    extras_require={name: value.split() for name, value in config["extras"].items()},
    entry_points={"console_scripts": settings["console_scripts"].split()},
    packages=[
        *find_namespace_packages(include=["hgnet_mgnn*"], exclude=["*__pycache__"]),
        "hgnet_mgnn.experiments",
    ],
    package_dir={"hgnet_mgnn.experiments": "nbs/experiments"},
    package_data={"": ["*.*"], "hgnet_mgnn.experiments": ["sweeps/*.yaml"]},
    include_package_data=False,
)
