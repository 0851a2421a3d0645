package ui

import (
	"iter"
	"strconv"
)

const pageSize = 50

// paged is one page of a list.
type paged[T any] struct {
	Rows []T
	// First and Last count from 1.
	First, Last, Total int
	// Previous and Next are links, or "" at an end.
	Previous, Next string
}

// paginate returns the page that the query asks for, or the last if the list has become shorter than that.
func paginate[T any](p *page, all iter.Seq[T]) (list paged[T]) {
	wanted, _ := strconv.Atoi(p.get("page")) // Anything else is the first.
	wanted = max(wanted, 1)
	shown := 0
	for row := range all {
		if on := list.Total/pageSize + 1; on <= wanted {
			if on != shown {
				shown, list.Rows = on, list.Rows[:0]
			}
			list.Rows = append(list.Rows, row)
		}
		list.Total++
	}
	if shown == 0 {
		return list
	}
	list.First = (shown-1)*pageSize + 1
	list.Last = list.First + len(list.Rows) - 1
	if shown > 1 {
		list.Previous = p.with("page", strconv.Itoa(shown-1))
	}
	if list.Last < list.Total {
		list.Next = p.with("page", strconv.Itoa(shown+1))
	}
	return list
}
