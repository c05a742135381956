// Package externalgrpc is the wire form of cluster-autoscaler's provider service.
// To generate it again, put protoc, protoc-gen-go and protoc-gen-go-grpc on the path.
package externalgrpc

//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-grpc_out=. --go-grpc_opt=paths=source_relative externalgrpc.proto
