// Package units reads times and sizes as people write them. Each error is the next step.
package units

import (
	"errors"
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
