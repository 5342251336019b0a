# Three targets: `slim` (gateway, store, rules; no torch), `full` (torch for CPUs) and `gpu`.
#   docker build -f deploy/Dockerfile --target slim -t askless:0.1.0-slim .
ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS lists
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY pyproject.toml constraints.txt ./
COPY deploy/requirements.py deploy/
COPY scripts/install.sh scripts/
RUN python -m venv /opt/askless \
 && python deploy/requirements.py slim > slim.txt \
 && python deploy/requirements.py > full.txt

# askless has a layer of its own, so that a change to it leaves the large layers as they are.
FROM lists AS own
COPY README.md ./
COPY src src
COPY services services
RUN /opt/askless/bin/pip install --no-deps --ignore-installed --root /own .

FROM lists AS slim-packages
RUN /opt/askless/bin/pip install --constraint constraints.txt --requirement slim.txt

FROM slim-packages AS full-packages
RUN scripts/install.sh /opt/askless --requirement full.txt

FROM slim-packages AS gpu-packages
RUN /opt/askless/bin/pip install --constraint constraints.txt --requirement full.txt

FROM ${PYTHON_IMAGE} AS base
RUN groupadd --gid 10001 askless \
 && useradd --uid 10001 --gid 10001 --home-dir /tmp --no-create-home askless \
 && install -d -o 10001 -g 10001 -m 700 /files /encoders
# Only /tmp, /files and /encoders are written, so the rest can be read-only.
ENV PATH=/opt/askless/bin:$PATH HOME=/tmp ASKLESS_DATA=/tmp/askless HF_HOME=/encoders \
    HF_HUB_DISABLE_TELEMETRY=1
USER 10001:10001
ENTRYPOINT ["askless"]

FROM base AS slim
COPY --from=slim-packages /opt/askless /opt/askless
COPY --from=own /own/opt/askless /opt/askless

FROM base AS gpu
# torch runs some of its CUDA operations through Triton, which compiles a launcher on first use.
USER root
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev \
 && rm -r /var/lib/apt/lists
USER 10001:10001
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=gpu-packages /opt/askless /opt/askless
COPY --from=own /own/opt/askless /opt/askless

FROM base AS full
COPY --from=full-packages /opt/askless /opt/askless
COPY --from=own /own/opt/askless /opt/askless
