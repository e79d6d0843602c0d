# From the repository's root: docker build -f deploy/Dockerfile -t refloat .

# Any image will do that has a shell, useradd, and Python 3.11 or later with venv.
ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE} AS build
RUN python3 -m venv /tools \
    && /tools/bin/pip install --no-cache-dir uv==0.13.15 py-rattler==0.30.0

# conda-forge's build of Helm is one static file, for whichever processor this is.
ARG HELM_VERSION=4.2.0
COPY refloat/sandbox/conda.py /tools/
RUN /tools/bin/python /tools/conda.py /helm /tmp/conda "kubernetes-helm==${HELM_VERSION}" \
    && rm -r /tmp/conda

# uv takes the exact versions from pyproject.toml. With a read-only root, Python could not keep
# what it compiles, so that is done here.
ENV UV_PROJECT_ENVIRONMENT=/opt/refloat UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
WORKDIR /source
COPY . .
RUN /tools/bin/uv sync --no-dev --no-editable --compile-bytecode --extra postgres --extra redis

FROM ${BASE}
# Base images leave out the compiled standard library, and each command would compile it again.
RUN python3 -m compileall -q -x '/(tests?|lib2to3|site-packages)/' \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
    && useradd --uid 10001 --no-create-home --home-dir /data refloat \
    && install -d -o refloat -m 0700 /data
COPY --from=build /helm/bin/helm /usr/local/bin/helm
COPY --from=build /opt/refloat /opt/refloat
ENV PATH=/opt/refloat/bin:$PATH \
    REFLOAT_DATA_DIR=/data \
    REFLOAT_BIND=0.0.0.0:8000 \
    REFLOAT_LOG_FORMAT=json
USER 10001
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["refloat"]
CMD ["serve"]
