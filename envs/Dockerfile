# From the top of the repository: docker build -f envs/Dockerfile -t detoxeval .
FROM python:3.11-slim

COPY pyproject.toml README.md LICENSE /opt/source/
COPY envs /opt/source/envs
COPY workflow /opt/source/workflow
COPY src /opt/source/src

# A checkout is a campaign too, and its resources may hold references. So there is no example.
RUN mkdir /opt/source/resources

ENV PIP_NO_CACHE_DIR=1
RUN pip install --constraint /opt/source/envs/constraints.txt '/opt/source[four-bit]' \
    && XDG_DATA_HOME=/opt detoxeval setup-comet
ENV DETOXEVAL_COMET_PYTHON=/opt/detoxeval/comet/bin/python

WORKDIR /campaign
ENTRYPOINT ["detoxeval"]
