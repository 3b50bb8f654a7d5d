package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"fsd/loop/sandbox"
)

// A tool reads the model's arguments, and returns what they would do and the function that does it.
type tool func(arguments []byte) (action, work, error)

type work func(context.Context) (string, error)

type (
	readArgs struct {
		Path string `json:"path"`
		Line int    `json:"line,omitempty" jsonschema:"the first line to show"`
	}
	searchArgs struct {
		Pattern string `json:"pattern" jsonschema:"an extended regular expression"`
		Path    string `json:"path,omitempty"`
	}
	editArgs struct {
		Path string `json:"path"`
		Old  string `json:"old,omitempty" jsonschema:"text that occurs once in the file; leave it out to write the whole file"`
		New  string `json:"new"`
	}
	shellArgs struct {
		Command string `json:"command"`
		Seconds int    `json:"seconds,omitempty" jsonschema:"how long it may run; 600 by default"`
	}
)

// equip gives the model the built-in tools and those of the MCP servers.
func (c *chat) equip(ctx context.Context) (disconnect func()) {
	c.tools = map[string]tool{}
	builtIn(c, "read", "Shows a text file.", c.read)
	builtIn(c, "search", "Finds lines in the files that git doesn't ignore.", c.search)
	builtIn(c, "edit", "Replaces text in a file, or writes a whole file.", c.edit)
	builtIn(c, "shell", "Runs a command with sh, in the repository.", c.shell)
	var connections []*connection
	for _, s := range c.team.servers {
		conn, err := s.connect(ctx, c.box, c.team.transport)
		if err != nil {
			c.emit(Event{Kind: "notice", Text: err.Error()})
			continue
		}
		connections = append(connections, conn)
		for _, remote := range conn.tools {
			name := "mcp__" + s.name + "__" + strings.ReplaceAll(remote.Name, ".", "_")
			c.offer(name[:min(len(name), 64)], remote.Description, remote.InputSchema, func(arguments []byte) (action, work, error) {
				return toolAction(s.name+" "+remote.Name, string(arguments)), func(ctx context.Context) (string, error) {
					return conn.call(ctx, &mcp.CallToolParams{Name: remote.Name, Arguments: json.RawMessage(arguments)})
				}, nil
			})
		}
	}
	return func() {
		for _, conn := range connections {
			conn.close()
		}
	}
}

func (c *chat) offer(name, description string, schema any, t tool) {
	c.offered = append(c.offered, object{"type": "function", "function": object{"name": name, "description": description, "parameters": schema}})
	c.tools[name] = t
}

func builtIn[Args any](c *chat, name, description string, plan func(Args) (action, work)) {
	schema, _ := jsonschema.For[Args](nil) // of the plain structs above
	c.offer(name, description, schema, func(arguments []byte) (action, work, error) {
		var args Args
		if err := cmp.Or(fits(arguments, schema), json.Unmarshal(arguments, &args)); err != nil {
			return action{}, nil, fmt.Errorf("wrong arguments: %w", errors.Unwrap(err))
		}
		a, do := plan(args)
		return a, do, nil
	})
}

// use runs a tool if the mode allows, and returns what to tell the model.
func (c *chat) use(ctx context.Context, id, name, arguments string) (output string) {
	if c.tools[name] == nil {
		return "Error: there is no tool " + name
	}
	a, do, err := c.tools[name]([]byte(cmp.Or(arguments, "{}")))
	if err != nil {
		return "Error: " + err.Error()
	}
	c.started(id, a)
	defer func() { c.ended(id, output) }()
	if !c.permit(ctx, a) {
		return refusal
	}
	if output, err = do(ctx); err != nil {
		output += "\nError: " + err.Error()
	}
	return cmp.Or(clip(output, maxEvent+100), "Done.")
}

func (c *chat) read(args readArgs) (action, work) {
	return readAction("Read " + args.Path), func(ctx context.Context) (string, error) {
		text, err := get(ctx, c.box, args.Path, maxLine)
		var page strings.Builder
		for i, line := range slices.Collect(strings.Lines(text)) {
			if i+1 < args.Line {
				continue
			}
			if page.Len() > 0 && page.Len()+len(line) > maxEvent {
				fmt.Fprintf(&page, "[The file goes on from line %d.]", i+1)
				break
			}
			page.WriteString(line)
		}
		return page.String(), err
	}
}

func (c *chat) search(args searchArgs) (action, work) {
	return readAction("Search " + args.Pattern), func(ctx context.Context) (string, error) {
		found, err := shell(ctx, c.box, "", `git grep --untracked -nIE -e "$1" -- "$2" 2>&1 | head -c "$3"`, args.Pattern, cmp.Or(args.Path, "."), fmt.Sprint(maxEvent))
		return cmp.Or(found, "Nothing was found."), err
	}
}

func (c *chat) edit(args editArgs) (action, work) {
	return editAction(replacement(args.Path, args.Old, args.New), args.Path), func(ctx context.Context) (string, error) {
		text := args.New
		if args.Old != "" {
			was, err := get(ctx, c.box, args.Path, maxLine)
			if err != nil {
				return "", err
			}
			if n := strings.Count(was, args.Old); n != 1 {
				return "", fmt.Errorf("the old text occurs %d times in the file, not once", n)
			}
			text = strings.Replace(was, args.Old, args.New, 1)
		}
		return shell(ctx, c.box, text, `mkdir -p -- "$(dirname -- "$1")" && cat > "$1"`, args.Path)
	}
}

func (c *chat) shell(args shellArgs) (action, work) {
	return commandAction(args.Command), func(ctx context.Context) (string, error) {
		limited, cancel := context.WithTimeout(ctx, time.Duration(cmp.Or(args.Seconds, 600))*time.Second)
		defer cancel()
		var output tail
		err := c.box.Run(limited, sandbox.Cmd{Args: []string{"sh", "-c", args.Command}, Stdout: &output, Stderr: &output})
		return output.String(), err
	}
}
