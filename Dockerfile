FROM --platform=$BUILDPLATFORM golang:1.26.8 AS build
WORKDIR /src
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -ldflags "-s -w -X main.release=$VERSION" -o /image/usr/local/bin/lazaret ./cmd/lazaret
RUN install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -D -m 644 LICENSE /image/usr/share/doc/lazaret/LICENSE \
 && install -d /image/etc/lazaret \
 && install -d -m 1777 /image/tmp \
 && install -d -m 700 -o 65532 -g 65532 /image/data

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
ENV PATH=/usr/local/bin LAZARET_DATA=/data
# Settings are /etc/lazaret/lazaret.yaml, if there is one.
WORKDIR /etc/lazaret
VOLUME /data
EXPOSE 8470
HEALTHCHECK --interval=5s --timeout=15s --start-period=2m CMD ["lazaret", "ready"]
ENTRYPOINT ["lazaret"]
CMD ["serve"]
