package agent

import (
	"encoding/json"
	"errors"
	"strings"
)

type object = map[string]any

// encode is for fsd's own values, which always have a JSON form.
func encode(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

// decode reports whether data is JSON, and fills in the fields of v that have
// the expected type. Programs print other lines too, and reuse field names.
func decode(data []byte, v any) bool {
	var mismatch *json.UnmarshalTypeError
	err := json.Unmarshal(data, v)
	return err == nil || errors.As(err, &mismatch)
}

// textBlocks is a tool's result, which comes as a string or as a list of blocks.
type textBlocks []struct{ Text string }

func (b *textBlocks) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*b = textBlocks{{text}}
	} else {
		decode(data, (*[]struct{ Text string })(b))
	}
	return nil
}

func (b textBlocks) String() string {
	var texts []string
	for _, block := range b {
		texts = append(texts, block.Text)
	}
	return strings.Join(texts, "\n")
}
