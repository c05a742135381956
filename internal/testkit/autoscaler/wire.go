package autoscaler

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const service = "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"

// Caller sends one encoded request to a method, and returns the encoded reply.
type Caller func(ctx context.Context, method string, request []byte) ([]byte, error)

// Over calls through a connection.
func Over(conn *grpc.ClientConn) Caller {
	return func(ctx context.Context, method string, request []byte) (reply []byte, err error) {
		err = conn.Invoke(ctx, service+method, &request, &reply, grpc.ForceCodec(rawCodec{}))
		return reply, err
	}
}

// Direct calls a service with no socket, so that a test can run on virtual time.
func Direct(desc *grpc.ServiceDesc, server any) Caller {
	return func(ctx context.Context, method string, request []byte) ([]byte, error) {
		i := slices.IndexFunc(desc.Methods, func(m grpc.MethodDesc) bool { return "/"+desc.ServiceName+"/"+m.MethodName == service+method })
		if i < 0 {
			return nil, status.Error(codes.Unimplemented, method)
		}
		reply, err := desc.Methods[i].Handler(server, ctx, func(into any) error { return proto.Unmarshal(request, into.(proto.Message)) }, nil)
		if err != nil {
			return nil, err
		}
		return proto.Marshal(reply.(proto.Message))
	}
}

// Timed reports how long each call takes.
func Timed(call Caller, report func(time.Duration)) Caller {
	return func(ctx context.Context, method string, request []byte) ([]byte, error) {
		defer func(began time.Time) { report(time.Since(began)) }(time.Now())
		return call(ctx, method, request)
	}
}

type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return *v.(*[]byte), nil }

func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = slices.Clone(data)
	return nil
}

// message is an encoded protobuf message. One that does not parse reads as empty.
type message []byte

func (m message) with(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) withText(field protowire.Number, text string) message {
	return m.with(field, []byte(text))
}

func (m message) withNumber(field protowire.Number, n int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(n))
}

// values returns each value of a field, without its tag or its length.
func (m message) values(field protowire.Number) (values []message) {
	for len(m) > 0 {
		number, kind, tag := protowire.ConsumeTag(m)
		_, _, length := protowire.ConsumeField(m)
		if errors.Join(protowire.ParseError(tag), protowire.ParseError(length)) != nil {
			return nil
		}
		if value := m[tag:length]; number == field {
			if kind == protowire.BytesType {
				value, _ = protowire.ConsumeBytes(value)
			}
			values = append(values, value)
		}
		m = m[length:]
	}
	return values
}

func (m message) get(field protowire.Number) message {
	if values := m.values(field); len(values) > 0 {
		return values[len(values)-1]
	}
	return nil
}

func (m message) number(field protowire.Number) int {
	n, _ := protowire.ConsumeVarint(m.get(field))
	return int(int32(n))
}
