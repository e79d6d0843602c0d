# From the repository's root: docker build -f deploy/Dockerfile -t refloat:0.1.0 .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
# uv takes the exact versions from pyproject.toml.
RUN UV_PROJECT_ENVIRONMENT=/opt/refloat uv sync --no-dev --no-editable --compile-bytecode \
    --extra postgres --extra redis

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home --home-dir /data refloat \
    && install --directory --owner refloat --mode 0700 /data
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
