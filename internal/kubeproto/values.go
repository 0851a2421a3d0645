package kubeproto

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// reader returns a value as an unstructured object has it.
type reader func(wireValue) (any, error)

type unmarshaler interface{ Unmarshal(data []byte) error }

func hasOwnProtobuf(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[unmarshaler]())
}

func hasOwnJSON(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]())
}

// readerFor takes any type but a plain struct.
func readerFor(t reflect.Type) reader {
	switch kind := t.Kind(); {
	case hasOwnProtobuf(t) && hasOwnJSON(t): // such as a time or a quantity
		return expecting(protowire.BytesType, func(v wireValue) (any, error) { return readThrough(t, v.bytes) })
	case hasOwnProtobuf(t), hasOwnJSON(t):
	case kind == reflect.String:
		return readString
	case kind == reflect.Bool:
		return expecting(protowire.VarintType, func(v wireValue) (any, error) { return v.varint != 0, nil })
	case kind == reflect.Int32, kind == reflect.Int64:
		return expecting(protowire.VarintType, func(v wireValue) (any, error) { return int64(v.varint), nil })
	case t == reflect.TypeFor[[]byte]():
		return expecting(protowire.BytesType, func(v wireValue) (any, error) { return base64.StdEncoding.EncodeToString(v.bytes), nil })
	}
	return func(wireValue) (any, error) { return nil, ErrNeedsJSON }
}

func expecting(kind protowire.Type, read reader) reader {
	return func(v wireValue) (any, error) {
		if v.kind != kind {
			return nil, ErrNeedsJSON
		}
		return read(v)
	}
}

func readString(v wireValue) (any, error) {
	if v.kind != protowire.BytesType || !utf8.Valid(v.bytes) { // JSON replaces what is not valid.
		return nil, ErrNeedsJSON
	}
	return string(v.bytes), nil
}

// readThrough leaves both formats to the type.
func readThrough(t reflect.Type, data []byte) (value any, err error) {
	typed, _ := reflect.New(t).Interface().(unmarshaler)
	if typed.Unmarshal(data) != nil {
		return nil, ErrNeedsJSON
	}
	text, err := json.Marshal(typed)
	if err != nil || utiljson.Unmarshal(text, &value) != nil {
		return nil, ErrNeedsJSON
	}
	return value, nil
}
