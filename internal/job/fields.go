package job

import (
	"strconv"
	"strings"
	"time"
)

// Number reads a figure of a host's record; 0 for what is not one.
func Number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// UnixTime reads a time of a host's record, as date +%s prints it.
func UnixTime(text string) time.Time { return time.Unix(int64(Number(text)), 0) }

// SplitIndexes undoes JoinIndexes, and leaves out what is not a number.
func SplitIndexes(text string) (indexes []int) {
	for part := range strings.SplitSeq(text, ",") {
		if index, err := strconv.Atoi(part); err == nil {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// JoinIndexes returns cards' indexes as labels and records have them.
func JoinIndexes(indexes []int) string {
	texts := make([]string, len(indexes))
	for i, index := range indexes {
		texts[i] = strconv.Itoa(index)
	}
	return strings.Join(texts, ",")
}
