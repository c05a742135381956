FROM --platform=$BUILDPLATFORM golang:1.26 AS go

FROM go AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /drover ./cmd/drover

FROM scratch AS base
COPY --from=go /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
USER 65532:65532
ENTRYPOINT ["/drover"]

# GoReleaser builds this stage, from the binary that it has made.
FROM base AS release
COPY drover /drover

FROM base
COPY --from=build /drover /drover
