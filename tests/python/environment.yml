# The Python that runs these tests in wine or qemu. requirements.txt has its packages.
channels: [conda-forge]
dependencies: [python=3.11]
