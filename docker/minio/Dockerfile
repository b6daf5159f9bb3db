# MinIO with an empty bucket named lastword, for docker/compose.bucket.yaml. MinIO no longer publishes
# images, so this has conda-forge's build of the release that the tests use.

# An image that already holds the binary as /minio/bin/minio can be given instead, and nothing is fetched.
ARG BUILDER=mambaorg/micromamba

FROM ${BUILDER} AS builder
USER root
RUN test -x /minio/bin/minio \
 || micromamba create --yes --prefix /minio --override-channels --channel conda-forge minio-server=2025.01.20.14.49.07

FROM debian:bookworm-slim
COPY --from=builder /minio/bin/minio /usr/local/bin/minio
# A directory there is a bucket.
RUN install -d -o 1000 -g 1000 /data /data/lastword

ENV HOME=/tmp MINIO_UPDATE=off MINIO_BROWSER=off
USER 1000:1000
VOLUME /data
HEALTHCHECK --interval=1s --start-period=1m CMD ["bash", "-c", \
  "exec 3<>/dev/tcp/127.0.0.1/9000 && printf 'GET /minio/health/cluster HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n' >&3 \
  && grep -q '^HTTP/1.. 200' <&3"]
CMD ["minio", "server", "/data"]
