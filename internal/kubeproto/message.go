package kubeproto

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/metadrift/metadrift/internal/fieldpath"
)

// message is how to read the wanted fields of a struct.
type message struct {
	fields map[protowire.Number]*field
	// whole says that all fields are wanted, and so also those that the struct lacks.
	whole bool
	// complete says that the struct has every field that is wanted by name.
	complete bool
	// nullable are the fields that protobuf leaves out when they are empty, and JSON does not.
	// It would have null, or an empty list, or nothing at all if the server is older than the field.
	nullable []string
}

// onceNullable are the fields that gained omitempty after Kubernetes 1.30, so that an older server sends them as null.
var onceNullable = []string{
	"PodFailurePolicyRule.OnExitCodes", "PodFailurePolicyRule.OnPodConditions", "PodFailurePolicyOnExitCodesRequirement.ContainerName",
	"ResourceSliceSpec.Devices", "DeviceRequestAllocationResult.AdminAccess",
}

type shape int

const (
	single shape = iota
	list
	dictionary
	inlined // a struct whose fields JSON has in the parent
)

type field struct {
	name      string
	shape     shape
	omitsZero bool
	read      reader   // of the value, or of each element
	within    *message // if that is a struct
}

// describe goes by a struct's tags. wholes has the structs that are described in full, since one may contain itself.
func describe(t reflect.Type, wanted fieldpath.Tree, wholes map[reflect.Type]*message) *message {
	m := &message{fields: map[protowire.Number]*field{}, whole: wanted == nil, complete: true}
	if m.whole {
		if known := wholes[t]; known != nil {
			return known
		}
		wholes[t] = m
	}
	for declared := range t.Fields() {
		options := strings.Split(declared.Tag.Get("json"), ",")
		f := &field{name: options[0]}
		omitEmpty := slices.Contains(options[1:], "omitempty") && !slices.Contains(onceNullable, t.Name()+"."+declared.Name)
		number, numbered := numberOf(declared)
		within, isWanted := wanted[f.name]
		switch {
		case !numbered, slices.Contains(options[1:], "omitzero"): // Servers before 1.34 do not heed omitzero.
		case f.name == "" && declared.Anonymous && declared.Type.Kind() == reflect.Struct:
			f.shape, f.within = inlined, describe(declared.Type, wanted, wholes)
			m.fields[number] = f
		case f.name != "" && (isWanted || m.whole):
			f.describeValue(declared.Type, within, wholes)
			m.fields[number] = f
			if kind := declared.Type.Kind(); !omitEmpty && (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) {
				m.nullable = append(m.nullable, f.name)
			} else {
				f.omitsZero = omitEmpty && kind != reflect.Pointer && kind != reflect.Struct
			}
		}
	}
	for name := range wanted {
		m.complete = m.complete && m.has(name)
	}
	return m
}

func numberOf(declared reflect.StructField) (protowire.Number, bool) {
	_, rest, _ := strings.Cut(declared.Tag.Get("protobuf"), ",")
	digits, _, _ := strings.Cut(rest, ",")
	number, err := strconv.ParseInt(digits, 10, 32)
	return protowire.Number(number), err == nil
}

// has reports whether the struct has a field, with all that is wanted within it.
func (m *message) has(name string) bool {
	for _, f := range m.fields {
		if f.shape == inlined && f.within.has(name) || f.name == name && (f.within == nil || f.within.complete) {
			return true
		}
	}
	return false
}

func (f *field) describeValue(t reflect.Type, wanted fieldpath.Tree, wholes map[reflect.Type]*message) {
	switch {
	case hasOwnProtobuf(t), t == reflect.TypeFor[[]byte]():
	case t.Kind() == reflect.Slice:
		f.shape, t, wanted = list, t.Elem(), nil
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		f.shape, t, wanted = dictionary, t.Elem(), nil
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || hasOwnJSON(t) {
		f.read = readerFor(t)
		return
	}
	f.within = describe(t, wanted, wholes)
	f.read = expecting(protowire.BytesType, func(v wireValue) (any, error) {
		object := map[string]any{}
		return object, f.within.decode(v.bytes, object)
	})
}

// decode adds only what the bytes have. The server sends every plain field that it knows, even a zero,
// so one that is missing is missing from its JSON too.
func (m *message) decode(data []byte, into map[string]any) error {
	err := walk(data, func(v wireValue) error {
		if f := m.fields[v.number]; f != nil {
			return f.decode(v, into)
		} else if m.whole {
			return ErrNeedsJSON
		}
		return nil
	})
	if err == nil && slices.ContainsFunc(m.nullable, func(name string) bool { return into[name] == nil }) {
		return ErrNeedsJSON
	}
	return err
}

func (f *field) decode(v wireValue, into map[string]any) error {
	switch f.shape {
	case inlined:
		return f.within.decode(v.bytes, into)
	case dictionary:
		return f.decodeEntry(v, into)
	case list:
		value, err := f.read(v)
		elements, _ := into[f.name].([]any)
		into[f.name] = append(elements, value)
		return err
	default:
		value, err := f.read(v)
		if !f.omitsZero || v.varint != 0 || len(v.bytes) > 0 {
			into[f.name] = value
		}
		return err
	}
}

func (f *field) decodeEntry(entry wireValue, into map[string]any) error {
	const keyNumber = 1
	var key, value any
	err := walk(entry.bytes, func(v wireValue) (err error) {
		if v.number == keyNumber {
			key, err = readString(v)
		} else {
			value, err = f.read(v)
		}
		return err
	})
	name, named := key.(string)
	if err != nil {
		return err
	} else if !named || value == nil {
		return ErrNeedsJSON
	}
	entries, _ := into[f.name].(map[string]any)
	if entries == nil {
		entries = map[string]any{}
		into[f.name] = entries
	}
	entries[name] = value
	return nil
}
