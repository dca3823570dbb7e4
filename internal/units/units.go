// Package units reads and writes times and sizes as people write them. Each error is the next step.
package units

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var days = regexp.MustCompile(`^(\d{1,4})([dw])(.*)$`)

// ParseDuration also takes days and weeks.
func ParseDuration(value string) (time.Duration, error) {
	var whole time.Duration
	if match := days.FindStringSubmatch(value); match != nil {
		n, _ := strconv.Atoi(match[1]) // digits
		whole = time.Duration(n) * 24 * time.Hour
		value = "0s" + match[3]
		if match[2] == "w" {
			whole *= 7
		}
	}
	rest, err := time.ParseDuration(value)
	if err != nil || whole+rest <= 0 {
		return 0, errors.New("give a time with its unit, such as 30s, 10m, 12h or 7d")
	}
	return whole + rest, nil
}

// ParseSeconds is ParseDuration with a bare number read as seconds, as ssh and docker do.
func ParseSeconds(value string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(value, 64); err == nil {
		value += "s"
	}
	return ParseDuration(value)
}

// ParseSince reads a time before now, such as 30d, or a date, which begins at local midnight.
func ParseSince(value string, now time.Time) (time.Time, error) {
	if ago, err := ParseDuration(value); err == nil {
		return now.Add(-ago), nil
	}
	day, err := time.ParseInLocation(time.DateOnly, value, now.Location())
	if err != nil || day.After(now) {
		return time.Time{}, errors.New("give a time with its unit, such as 12h or 30d, or a past date such as 2026-01-31")
	}
	return day, nil
}

// Span writes a time in its two greatest units at most.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	d = max(d, 0)
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < day:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
}

var memorySize = regexp.MustCompile(`^(\d{1,7}(?:\.\d+)?) ?([mg])(i?b)?$`)

// ParseMemory reads a size such as 20G.
func ParseMemory(value string) (mib int, err error) {
	match := memorySize.FindStringSubmatch(strings.ToLower(value))
	if match == nil {
		return 0, errors.New("give a size with its unit, such as 20G or 16000M")
	}
	size, _ := strconv.ParseFloat(match[1], 64) // digits
	if match[2] == "g" {
		size *= 1024
	}
	return int(size), nil
}

// ParseShare is ParseMemory for the part of a card that a job needs.
func ParseShare(value string) (mib int, err error) {
	mib, err = ParseMemory(value)
	if err != nil || mib < 1 {
		return 0, errors.New("give the memory that the job needs on a card, such as 6G")
	}
	return mib, nil
}
