package drawing

import (
	"fmt"
	"html"
	"strings"

	"example.com/docket/cmd/internal/text"
	"example.com/docket/export/report/plain"
)

// The measures of the picture, in pixels.
const (
	boxWidth, boxHeight = 190, 44
	columnStep, rowStep = boxWidth + 30, boxHeight + 46
	margin, detour      = 20, 150
)

// SVG returns a picture with a row for each level. Edges that skip rows go round by
// the right, and those that lead back by the left.
func (g *Graph) SVG() string {
	type point struct{ x, y int }
	corners, perLevel, columns := make([]point, len(g.Nodes)), map[int]int{}, 1
	for i, n := range g.Nodes {
		corners[i] = point{detour + perLevel[n.Level]*columnStep, margin + n.Level*rowStep}
		perLevel[n.Level]++
		columns = max(columns, perLevel[n.Level])
	}
	escape := func(s string) string { return html.EscapeString(plain.Line(s)) }
	var b strings.Builder
	width, height := 2*detour+columns*columnStep, 2*margin+max(len(perLevel)-1, 0)*rowStep+boxHeight
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13">
<title>%s</title>
<defs><marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto"><path d="M0 0L8 4L0 8z" fill="#555"/></marker></defs>
<rect width="100%%" height="100%%" fill="#fff"/>
`, width, height, escape(g.Name))
	labels := map[int]int{}
	for _, e := range g.Edges {
		from, to, rows := corners[e.From], corners[e.To], g.Nodes[e.To].Level-g.Nodes[e.From].Level
		path := fmt.Sprintf("M%d %dL%d %d", from.x+boxWidth/2, from.y+boxHeight, to.x+boxWidth/2, to.y)
		if rows != 1 {
			side, bulge := 0, -min(detour, 50-20*rows)
			if rows > 1 {
				side, bulge = boxWidth, min(detour, 20+20*rows)
			}
			x0, y0, x1, y1 := from.x+side, from.y+boxHeight/2, to.x+side, to.y+boxHeight/2
			path = fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x0, y0, x0+bulge, y0, x1+bulge, y1, x1, y1)
		} else if e.Artifact != "" && g.Nodes[e.From].Status != Input && labels[e.To] < 3 {
			fmt.Fprintf(&b, `<text x="%d" y="%d" font-size="11" fill="#555">%s</text>`+"\n", to.x+boxWidth/2+8, to.y-10-12*labels[e.To], escape(text.Clip(e.Artifact, 24)))
			labels[e.To]++
		}
		dashes := ""
		if e.Optional {
			dashes = ` stroke-dasharray="4 4" opacity=".5"`
		}
		fmt.Fprintf(&b, `<path d="%s" fill="none" stroke="#555" marker-end="url(#tip)"%s><title>%s</title></path>`+"\n", path, dashes, escape(e.Artifact))
	}
	for i, n := range g.Nodes {
		radius := 6
		if n.Status == Input {
			radius = boxHeight / 2
		}
		fmt.Fprintf(&b, `<g transform="translate(%d %d)" text-anchor="middle"><title>%s</title><rect width="%d" height="%d" rx="%d" fill="%s" stroke="#555"/>`+
			`<text x="%d" y="19" font-weight="bold">%s</text><text x="%[8]d" y="35" font-size="11">%[10]s</text></g>`+"\n",
			corners[i].x, corners[i].y, escape(n.Name), boxWidth, boxHeight, radius, fill(n.Status), boxWidth/2, escape(text.Clip(n.Name, 22)), n.Status)
	}
	return b.String() + "</svg>\n"
}
