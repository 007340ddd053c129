channels: [conda-forge]
dependencies: [python=3.11, pip, pip: [ziglang==0.17.0.post0]]
