# Both stages are Debian 12, so the binary finds the C library that it was linked against.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --package tenon && cp target/release/tenon /tenon

# It has the root certificates that AWS's endpoints need, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /tenon /usr/local/bin/tenon
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/tenon"]
