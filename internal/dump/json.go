package dump

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/metadrift/metadrift/internal/fieldpath"
)

// lenient has jsontext accept what encoding/json does.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// compact returns valid JSON with no spaces between its tokens, and with each number spelt one way, so that 1.0 is a whole
// number as it is in YAML. It fails for a number that is out of range.
func compact(valid []byte) (value gjson.Result, ok bool) {
	var out strings.Builder
	out.Grow(len(valid))
	copied := 0
	for i := 0; i < len(valid); i++ {
		switch b := valid[i]; {
		case b == '"':
			for i++; valid[i] != '"'; i++ {
				if valid[i] == '\\' {
					i++
				}
			}
		case b <= ' ':
			if copied < i {
				out.Write(valid[copied:i])
			}
			copied = i + 1
		case b == '-', b >= '0' && b <= '9':
			number, isUsual := numberAt(valid[i:])
			if !isUsual {
				spelt, ok := respell(number)
				if !ok {
					return value, false
				}
				out.Write(valid[copied:i])
				out.Write(spelt)
				copied = i + len(number)
			}
			i += len(number) - 1
		}
	}
	out.Write(valid[copied:])
	return gjson.Parse(out.String()), true
}

// numberAt returns the number that a text starts with. A usual one is whole, and fits an int64.
func numberAt(text []byte) (number []byte, isUsual bool) {
	end, whole := 1, true
	for ; end < len(text) && strings.IndexByte("0123456789+-.eE", text[end]) >= 0; end++ {
		whole = whole && text[end] >= '0' && text[end] <= '9'
	}
	return text[:end], whole && end <= 18
}

func respell(number []byte) (spelt []byte, ok bool) {
	var value any
	if json.Unmarshal(number, &value) != nil {
		return nil, false
	}
	spelt, err := json.Marshal(value)
	return spelt, err == nil
}

// member returns what is at a path of keys. Of a repeated key the last counts, as it does for a parser.
func member(value gjson.Result, path ...string) gjson.Result {
	for _, name := range path {
		var found gjson.Result
		if value.IsObject() {
			for key, v := range value.ForEach {
				if key.Str == name {
					found = v
				}
			}
		}
		value = found
	}
	return value
}

// members returns those of an object by their keys, and none for any other value.
func members(value gjson.Result) map[string]gjson.Result {
	found := map[string]gjson.Result{}
	if value.IsObject() {
		for key, v := range value.ForEach {
			found[key.Str] = v
		}
	}
	return found
}

// textOf returns a string that does not keep its document in memory, and "" for any other value.
func textOf(value gjson.Result) (text string) {
	if value.Type != gjson.String || json.Unmarshal([]byte(value.Raw), &text) != nil {
		return ""
	}
	return text
}

// parse is a parse of the whole value and then Keep, but for the cost of what is kept.
func parse(value gjson.Result, kept fieldpath.Tree) (parsed any, err error) {
	if kept == nil || !value.IsObject() {
		err = json.Unmarshal([]byte(value.Raw), &parsed)
		return parsed, err
	}
	fields := make(map[string]any, len(kept))
	for name, within := range kept {
		if v := member(value, name); v.Exists() {
			if fields[name], err = parse(v, within); err != nil {
				return nil, err
			}
		}
	}
	return fields, nil
}
