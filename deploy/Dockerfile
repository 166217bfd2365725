# From the repository's root: docker build -f deploy/Dockerfile -t substate .
FROM rust:1.100-trixie AS build
RUN apt-get update && apt-get install -y --no-install-recommends clang cmake libclang-dev
WORKDIR /source
COPY . .
# `temporal` adds the cluster.
ARG FEATURES=""
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked --features "$FEATURES" && cp target/release/substate /usr/local/bin/

FROM debian:trixie-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 substate && install -d -o substate /data
COPY --from=build /usr/local/bin/substate /usr/local/bin/
USER substate
VOLUME /data
# A container is reached from outside its loopback, so the server starts only with SUBSTATE_TOKEN set.
ENV SUBSTATE_ARCHIVE=/data SUBSTATE_LISTEN=0.0.0.0:8640
EXPOSE 8640
ENTRYPOINT ["substate"]
CMD ["serve"]
