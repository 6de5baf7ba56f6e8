# sgpo with its Postgres and Dask extras. It serves as the worker, Prefect's server, or a Dask worker.
# The base needs Python 3.11 or later, pip, and apt.
ARG PYTHON_IMAGE=python:3.12-slim
FROM ${PYTHON_IMAGE}

# ssh is for a before_run or an after_promote that talks to a git remote.
RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends ca-certificates git openssh-client >/dev/null \
    && rm -rf /var/lib/apt/lists/* \
    && PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --quiet --no-cache-dir uv \
    && install -d -m 1777 /home/sgpo

ENV UV_PROJECT_ENVIRONMENT=/opt/sgpo UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /usr/src/sgpo
COPY pyproject.toml uv.lock README.md ./
RUN uv sync --quiet --frozen --no-default-groups --all-extras --no-install-project
COPY sgpo sgpo
COPY flows flows
COPY harness_targets harness_targets
RUN uv pip install --quiet --python /opt/sgpo --no-deps .

# Compose runs it as the owner of the harness, whoever that is.
ENV PATH=/opt/sgpo/bin:$PATH HOME=/home/sgpo USER=sgpo DO_NOT_TRACK=1 PYTHONUNBUFFERED=1
USER 65534:65534
WORKDIR /home/sgpo
CMD ["sgpo", "--help"]
