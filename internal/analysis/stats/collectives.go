package stats

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kernspan/kernspan/internal/semantics/collectives"
	"github.com/kernspan/kernspan/pipeline/event"
)

// maxCollectiveRows bounds the rows of collectives. Further sizes share a row for each kind.
const maxCollectiveRows = 1 << 14

// The values of [Collective.BusFrom].
const (
	busFromShortestRank = "shortest_rank"
	busFromGuessedGroup = "guessed_group" // the matched ranks are taken for the whole group
	busFromOwnTime      = "own_time"      // which includes waiting, so the bandwidth is a lower bound
)

// A Collective is the communication kernels of all ranks that have one kind, group and size.
type Collective struct {
	Kind      string `json:"kind"`
	Group     string `json:"group" table:"optional"`
	GroupSize int    `json:"group_size" table:"measured"`
	Bytes     int64  `json:"bytes" table:"measured"` // of one collective's whole array, or 0 if unknown
	Count     int64  `json:"count"`
	TotalNS   int64  `json:"total_ns"`
	ExposedNS int64  `json:"exposed_ns"`

	// SkewNS is the mean time from the first rank's arrival to the last one's. It is nil
	// if no kernel matches another rank's.
	SkewNS *int64 `json:"skew_ns" table:"optional"`

	BusGBPerS *float64 `json:"bus_gb_per_s" table:"optional"`
	BusFrom   string   `json:"bus_from" table:"optional"`

	GroupRanks string `json:"group_ranks" table:"-"`
}

type collectiveKey struct {
	kind  collectives.Kind
	group collectives.Group
	bytes int64
}

// collectiveTotals is a row of collectives so far.
type collectiveTotals struct {
	collectiveKey
	sum
	exposedNS int64

	id string // names the row in a steadySums
}

// A collectiveTable adds up collectives by kind, group and size. Its zero value is ready.
type collectiveTable struct {
	rows    map[collectiveKey]*collectiveTotals
	inOrder []*collectiveTotals
}

// add counts a kernel, and returns its row.
func (t *collectiveTable) add(kernel *event.Event, c collectives.Collective) *collectiveTotals {
	row := t.rowOf(collectiveKey{kind: c.Kind, group: c.Group, bytes: c.Bytes})
	row.count++
	row.ns += int64(kernel.Duration())
	return row
}

func (t *collectiveTable) rowOf(key collectiveKey) *collectiveTotals {
	if len(t.rows) >= maxCollectiveRows && t.rows[key] == nil {
		key = collectiveKey{kind: key.kind, group: collectives.Group{Name: OtherNames}}
	}
	if row := t.rows[key]; row != nil {
		return row
	}
	return t.newRow(key)
}

func (t *collectiveTable) newRow(key collectiveKey) *collectiveTotals {
	if t.rows == nil {
		t.rows = map[collectiveKey]*collectiveTotals{}
	}
	key.group.Name = strings.Clone(key.group.Name)
	key.group.Ranks = strings.Clone(key.group.Ranks)
	row := &collectiveTotals{collectiveKey: key, id: strconv.Itoa(len(t.inOrder))}
	t.rows[key] = row
	t.inOrder = append(t.inOrder, row)
	return row
}

// list returns the rows with the most time first.
func (t *collectiveTable) list(matched map[*collectiveTotals]*matchedTotals) []Collective {
	list := []Collective{}
	for _, totals := range t.inOrder {
		list = append(list, totals.row(matched[totals]))
	}
	slices.SortFunc(list, func(a, b Collective) int {
		return cmp.Or(cmp.Compare(b.TotalNS, a.TotalNS), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group),
			cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.GroupRanks, b.GroupRanks),
			cmp.Compare(a.GroupSize, b.GroupSize))
	})
	return list
}

// row returns the finished row. Matched is nil if none of its kernels matches another rank's.
func (t *collectiveTotals) row(matched *matchedTotals) Collective {
	row := Collective{
		Kind:       t.kind.String(),
		Group:      cmp.Or(t.group.Name, t.group.Ranks),
		GroupSize:  t.group.Size,
		GroupRanks: t.group.Ranks,
		Bytes:      t.bytes,
		Count:      t.count,
		TotalNS:    t.ns,
		ExposedNS:  t.exposedNS,
	}
	if matched == nil {
		row.setBandwidth(float64(t.count)*t.kind.BusBytes(t.bytes, t.group.Size), t.ns, busFromOwnTime)
		return row
	}
	row.SkewNS = new(matched.skewNS / matched.count)
	from := busFromShortestRank
	if t.group.Size == 0 {
		from = busFromGuessedGroup
	}
	row.setBandwidth(matched.busBytes, matched.shortestNS, from)
	return row
}

func (c *Collective) setBandwidth(busBytes float64, ns int64, from string) {
	if busBytes > 0 && ns > 0 {
		c.BusGBPerS = new(math.Round(1e4*busBytes/float64(ns)) / 1e4)
		c.BusFrom = from
	}
}
