# From the repository's root: docker build -f docker/Dockerfile -t lastword .

# An image that already holds the binary as /lastword can be given instead, and nothing is compiled.
ARG BUILDER=rust:1-bookworm

FROM ${BUILDER} AS builder
WORKDIR /build
# Dependencies get a layer of their own. Cargo wants a file for each target that the manifest names.
COPY Cargo.toml Cargo.lock ./
RUN mkdir -p src benches && touch src/lib.rs src/main.rs benches/compare.rs \
 && { test -x /lastword || cargo build --release --locked --lib; }
COPY src src
RUN test -x /lastword \
 || { touch src/lib.rs && cargo build --release --locked && cp target/release/lastword /lastword; }
# For a bucket over HTTPS. The base has no CA certificates, and their package would bring OpenSSL.
RUN mkdir /certs && { cp /etc/ssl/certs/ca-certificates.crt /certs || echo "the image will trust no CA"; }

# Not `scratch`: Testcontainers and compose health checks need bash and the usual tools.
FROM debian:bookworm-slim
LABEL org.opencontainers.image.title="lastword" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY LICENSE docker/image/ /usr/local/share/lastword/
RUN bash /usr/local/share/lastword/install
COPY --from=builder /certs/ /etc/ssl/certs/
COPY --from=builder /lastword /usr/local/bin/lastword

ENV LASTWORD_IMAGE=1 PATH=/opt/kafka/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
USER 1000:1000
WORKDIR /home/appuser
VOLUME /var/lib/kafka/data
EXPOSE 9092
HEALTHCHECK --interval=3s --timeout=5s --start-period=1m CMD ["/usr/local/share/lastword/healthcheck"]
# No ENTRYPOINT, as in Kafka's images: compose files and Testcontainers replace the command.
CMD ["/etc/kafka/docker/run"]
