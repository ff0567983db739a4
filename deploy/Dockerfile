# From the repository's root:  docker build -f deploy/Dockerfile -t adaptnet .
FROM python:3.11-slim

# KubeRay's health probes call wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
# Submitting jobs needs Ray's dashboard, which is in its "default" extra.
RUN pip install --no-cache-dir /src "ray[default]" && rm -rf /src

RUN useradd --create-home --uid 1000 adaptnet
USER adaptnet
WORKDIR /home/adaptnet
CMD ["adaptnet", "run", "intruder"]
