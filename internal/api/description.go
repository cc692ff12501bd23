package api

import (
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/lazaret-dlq/lazaret"
)

// Description returns the OpenAPI document that a server has at /openapi.json.
func Description() *huma.OpenAPI {
	s := &server{api: humago.New(http.NewServeMux(), settings())}
	s.addRoutes()
	return s.api.OpenAPI()
}

// describeReport adds the one operation that huma does not serve.
func (s *server) describeReport() {
	document := s.api.OpenAPI()
	content := func(mediaType string, of reflect.Type) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{mediaType: {Schema: document.Components.Schemas.Schema(of, true, "")}}
	}
	record := failureRecord()
	document.AddOperation(&huma.Operation{
		OperationID: "report-dead-letters", Method: http.MethodPost, Path: "/v1/sources/{source}/dead-letters", Summary: "Report dead letters",
		Description: "Takes one failure record, an array, or JSON Lines. All are stored or none is.",
		Parameters: []*huma.Param{
			{Name: "source", In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString}},
			{Name: "Idempotency-Key", In: "header", Description: "Makes it safe to send the request again.", Schema: &huma.Schema{Type: huma.TypeString}},
		},
		RequestBody: &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
			"application/json": {Schema: &huma.Schema{OneOf: []*huma.Schema{record, {Type: huma.TypeArray, Items: record}}}},
		}},
		Responses: map[string]*huma.Response{
			"201":     {Description: "They are on disk", Content: content("application/json", reflect.TypeFor[lazaret.List[lazaret.Receipt]]())},
			"default": {Description: "Error", Content: content("application/problem+json", reflect.TypeFor[huma.ErrorModel]())},
		},
	})
}

// failureRecord has the usual spellings. The reader takes others too, and keeps fields that it does not know.
func failureRecord() *huma.Schema {
	object := func(others map[string]*huma.Schema, texts ...string) *huma.Schema {
		for _, name := range texts {
			others[name] = &huma.Schema{Type: huma.TypeString}
		}
		return &huma.Schema{Type: huma.TypeObject, Properties: others}
	}
	whole, moment := &huma.Schema{Type: huma.TypeInteger}, &huma.Schema{Type: huma.TypeString, Format: "date-time"}
	record := object(map[string]*huma.Schema{
		"failed_message": object(map[string]*huma.Schema{
			"payload":        {Description: "The body: JSON as it stands, a string for other text, or null for none."},
			"payload_base64": {Type: huma.TypeString, ContentEncoding: "base64", Description: "In place of payload, for a binary body."},
			"headers":        {Description: "An object of JSON values, or a list of objects with name, type and value."},
		}, "message_id", "message_type", "contract", "content_type", "correlation_id", "causation_id", "ordering_key"),
		"failure": object(map[string]*huma.Schema{"attempts": whole, "first_failed_at": moment, "last_failed_at": moment},
			"reason", "description", "broker_reason", "broker_description", "exception_type", "stack_trace", "consumer", "consumer_version"),
		"source": object(map[string]*huma.Schema{"partition": whole, "offset": whole, "sequence_number": whole}, "queue", "topic", "subscription"),
	}, "idempotency_key")
	record.Required = []string{"failed_message"}
	return record
}
