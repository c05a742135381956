package aws

import (
	"net/http"

	"github.com/fxamacker/cbor/v2"

	"github.com/drover-project/drover/internal/sandbox/sim"
)

// cloudWatchPath is the path prefix of the CBOR protocol, which the SDKs use for CloudWatch. The action's name follows it.
const cloudWatchPath = "/service/GraniteServiceVersion20100801/operation/"

// cloudWatchActions serves the same actions in the older query protocol, which curl can send.
var cloudWatchActions = map[string]queryAction{
	"DescribeAlarms": fromForm((*region).describeAlarms),
	"PutMetricAlarm": fromForm((*region).putAlarm),
}

var cborActions = map[string]func(*region, []byte) (any, error){
	"DescribeAlarms": fromCBOR((*region).describeAlarms),
	"PutMetricAlarm": fromCBOR((*region).putAlarm),
}

func fromCBOR[In, Out any](handle func(*region, In) (Out, error)) func(*region, []byte) (any, error) {
	return func(r *region, body []byte) (any, error) {
		var in In
		if err := cbor.Unmarshal(body, &in); err != nil {
			return nil, badRequest("SerializationException", "%v", err)
		}
		return handle(r, in)
	}
}

// cborExchange is a request to CloudWatch.
type cborExchange struct {
	action string
	body   []byte
}

func (x cborExchange) call() sim.Call     { return callOf("cloudwatch", x.action) }
func (x cborExchange) refusals() refusals { return autoScalingRefusals }

func (x cborExchange) run(r *region) (any, error) {
	action := cborActions[x.action]
	if action == nil {
		return nil, unknownAction("UnknownOperationException", x.call())
	}
	return action(r, x.body)
}

func (x cborExchange) writeReply(w http.ResponseWriter, reply any) {
	respondCBOR(w, http.StatusOK, reply)
}

func (x cborExchange) writeError(w http.ResponseWriter, err *apiError) {
	respondCBOR(w, err.status, struct {
		Type    string `cbor:"__type"`
		Message string `cbor:"message"`
	}{err.code, err.message})
}

func respondCBOR(w http.ResponseWriter, status int, reply any) {
	body, err := cbor.Marshal(reply)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Smithy-Protocol", "rpc-v2-cbor")
	respond(w, status, "application/cbor", string(body))
}
