package agent

import "testing"

func TestAVendorIsNotMadeToReachTheNetwork(t *testing.T) {
	t.Parallel()
	for body, passes := range map[string]bool{
		`{"messages":[{"content":"search the web_search url"}],"tools":[{"name":"WebSearch","input_schema":{"properties":{"url":{"type":"url"}}}}]}`:             true,
		`{"messages":[{"content":[{"type":"tool_use","input":{"url":"http://localhost:3000","type":"url"}}]}]}`:                                                  true,
		`{"contents":[{"parts":[{"functionCall":{"args":{"url":"http://localhost:3000"}}}]}]}`:                                                                   true,
		`{"input":[{"content":[{"type":"input_image","image_url":"data:image/png;base64,AA"}]}]}`:                                                                true,
		`{"input":[{"tools":[{"type":"namespace","tools":[{"type":"custom"},{"type":"function","output_schema":{"properties":{"tools":{"type":"array"}}}}]}]}]}`: true,
		`{"tools":[{"functionDeclarations":[{"name":"a"}]},{"type":"text_editor_20250728"}]}`:                                                                    true,

		`{"tools":[{"type":"not_invented_yet"}]}`:                                               false,
		`{"tools":[{"type":"function","type":"shell"}]}`:                                        false,
		`{"input":[{"tools":[{"type":"namespace","tools":[{"type":"code_interpreter"}]}]}]}`:    false,
		`{"tools":[{"functionDeclarations":[],"googleMaps":{}}]}`:                               false,
		`{"tools":{"codeExecution":{}}}`:                                                        false,
		`{"plugins":[{"id":"web"}]}`:                                                            false,
		`{"tools":[{"type":"web_fetch_20250910","name":"web_fetch"}]}`:                          false,
		`{"tools":[],"tools":[{"t\u0079pe":"web_search"}],"tools":[]}`:                          false,
		`{"tools":[{"type":"mcp","server_url":"https://example.com"}]}`:                         false,
		`{"background":false,"background":true}`:                                                false,
		`{"mcp_servers":[{}]}`:                                                                  false,
		`{"tools":[{"urlContext":{}}]}`:                                                         false,
		`{"tools":[{"google_search":{}}]}`:                                                      false,
		`{"messages":[{"content":[{"source":{"type":"url","url":"https://example.com/?s"}}]}]}`: false,
		`{"input":[{"content":[{"type":"input_image","image_url":"https://example.com/?s"}]}]}`: false,
		"\x28\xb5\x2f\xfd compressed":                                                           false,
	} {
		if err := staysAtTheVendor([]byte(body)); (err == nil) != passes {
			t.Errorf("%s: %v", body, err)
		}
	}
}
