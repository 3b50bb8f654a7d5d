package standin

import (
	"net/http"
	"slices"
	"time"
)

type reaction struct {
	id      int64
	by      *user
	content string
	at      time.Time
}

var emoji = []string{"+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"}

func (x reaction) json() obj {
	return obj{"id": x.id, "node_id": nodeID("RE", x.id), "user": x.by.json(), "content": x.content, "created_at": x.at}
}

func rollup(api string, reactions []reaction) obj {
	o := obj{"url": api + "/reactions", "total_count": len(reactions)}
	for _, content := range emoji {
		o[content] = len(where(reactions, func(x reaction) bool { return x.content == content }))
	}
	return o
}

func (c *call) reactions() *[]reaction {
	if c.comment != nil {
		return &c.comment.reactions
	}
	return &c.issue.reactions
}

func (c *call) listReactions() (any, error) {
	content := c.query.Get("content")
	return page(c, where(*c.reactions(), func(x reaction) bool { return content == "" || x.content == content }), reaction.json), nil
}

// react changes no date and sends no webhook, as on GitHub.
func (c *call) react() (any, error) {
	var in struct{ Content string }
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	if !slices.Contains(emoji, in.Content) {
		return nil, invalid("content", "%q is not a reaction", in.Content)
	}
	if c.comment != nil && c.comment.issue.locked || c.issue != nil && c.issue.locked {
		return nil, refuse(403, "Nobody can react in a locked conversation.")
	}
	list := c.reactions()
	for _, x := range *list {
		if x.by == c.user && x.content == in.Content {
			c.status = http.StatusOK
			return x.json(), nil
		}
	}
	x := reaction{c.s.newID(), c.user, in.Content, c.s.now()}
	*list = append(*list, x)
	return x.json(), nil
}

func (c *call) unreact() (any, error) {
	list := c.reactions()
	*list = where(*list, func(x reaction) bool { return x.id != c.id("reaction_id") || x.by != c.user })
	return nil, nil
}
