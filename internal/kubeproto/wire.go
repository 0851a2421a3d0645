package kubeproto

import "google.golang.org/protobuf/encoding/protowire"

// wireValue is one field of a message, or one element of a field that is repeated.
type wireValue struct {
	number protowire.Number
	kind   protowire.Type
	bytes  []byte
	varint uint64
}

// walk calls visit with each value in a message, until it fails.
func walk(data []byte, visit func(wireValue) error) error {
	for len(data) > 0 {
		var v wireValue
		var size int
		if v.number, v.kind, size = protowire.ConsumeTag(data); size < 0 {
			return protowire.ParseError(size)
		}
		switch data = data[size:]; v.kind {
		case protowire.BytesType:
			v.bytes, size = protowire.ConsumeBytes(data)
		case protowire.VarintType:
			v.varint, size = protowire.ConsumeVarint(data)
		default:
			size = protowire.ConsumeFieldValue(v.number, v.kind, data)
		}
		if size < 0 {
			return protowire.ParseError(size)
		}
		if err := visit(v); err != nil {
			return err
		}
		data = data[size:]
	}
	return nil
}

// find returns the bytes of one field of a message.
func find(data []byte, number protowire.Number) (found []byte, err error) {
	err = walk(data, func(v wireValue) error {
		if v.number == number {
			found = v.bytes
		}
		return nil
	})
	return found, err
}
