package plan

import (
	"fmt"
	"regexp"
	"strings"
)

const maxColumns = 20

var (
	tableRule = regexp.MustCompile(`^[|\s:]*-[-|\s:]*$`)
	titleCell = regexp.MustCompile(`(?i)^\W*(?:task|title|name|feature|item|description|what|work|step|todo)\W*$`)
)

// table takes the rows that have a cell with only a box. A row's title is in
// the column headed "Task" or the like, or else in its longest cell.
func (r *reader) table(lines []span, at place) {
	var header []span
	for i, line := range lines {
		if header == nil {
			if i > 0 && strings.Contains(line.text, "|") && tableRule.MatchString(line.text) {
				header = cells(lines[i-1])
			}
			continue
		}
		if b := rowBox(header, cells(line)); b != nil {
			r.add(b, at)
		}
	}
}

func rowBox(header, row []span) *box {
	var b *box
	row = row[:min(len(row), len(header), maxColumns)]
	title, best := -1, 0
	for i, cell := range row {
		if mark, rest, ok := cutBox(strings.Trim(cell.text, "`")); ok && rest == "" {
			if b == nil {
				b = &box{at: cell.at + strings.IndexByte(cell.text, '['), mark: mark}
			}
			row[i].text = ""
			continue
		}
		score := len(cell.text)
		if score > 5 && titleCell.MatchString(header[i].text) {
			score = 2*MaxBytes - i
		}
		if score > best {
			title, best = i, score
		}
	}
	if b == nil || title < 0 {
		return b
	}
	b.Markdown = row[title].text
	var body []string
	for i, cell := range row {
		if i != title && cell.text != "" {
			body = append(body, fmt.Sprintf("- %.40s: %s", header[i].text, cell.text))
		}
	}
	b.Body = strings.Join(body, "\n")
	return b
}

func cells(line span) []span {
	var row []span
	from := 0
	for i := 0; i <= len(line.text); i++ {
		if i == len(line.text) || line.text[i] == '|' && (i == 0 || line.text[i-1] != '\\') {
			if i > 0 {
				row = append(row, span{line.text[from:i], line.at + from}.trim())
			}
			from = i + 1
		}
	}
	return row
}
