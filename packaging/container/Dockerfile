# From the top of a clone: docker build -f packaging/container/Dockerfile -t homeostat .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make bin/envd

# Users, time zone, resolver, certificates and the programs that measures run are the host's, so the image has none.
FROM scratch
COPY --from=build /src/bin/envd /usr/bin/envd
ENTRYPOINT ["/usr/bin/envd"]
CMD ["run"]
