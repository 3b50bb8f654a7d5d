package config

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	// "1,500" is a count. "1,50" and "1.500" may be two things in dollars, and are refused.
	wholeNumber = regexp.MustCompile(`^(\d{1,15}|\d{1,3}(?:[,_]\d{3}){1,4})$|^(\d{1,9}) ?([kKM])$`)
	dollars     = regexp.MustCompile(`^(?:\$|USD)? ?(\d{1,9}(?:\.\d{1,2}|\.\d{4,9})?|0\.\d{3}|\.\d{1,9}) ?(?:\$|USD)?$`)
	timeUnit    = regexp.MustCompile(`\s*(?:(h)(?:ou)?rs?|(m)in(?:ute)?s?|(s)ec(?:ond)?s?|([hms]))\b\s*`)
)

func setScalar(v reflect.Value, text string) error {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		on := slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(text))
		if !on && !isOff(text) {
			return fmt.Errorf("must be true or false, not %.40q", text)
		}
		v.SetBool(on)
	case v.Type() == reflect.TypeFor[time.Duration]():
		d, err := time.ParseDuration(timeUnit.ReplaceAllString(text, "$1$2$3$4"))
		if err != nil || d <= 0 {
			return fmt.Errorf("must be a time with its unit, such as 90s, 30m or 2h, not %.40q", text)
		}
		v.SetInt(int64(d))
	case v.CanFloat():
		m := dollars.FindStringSubmatch(text)
		if m == nil {
			return fmt.Errorf("must be an amount in dollars, such as 5 or 2.50, not %.40q", text)
		}
		amount, err := strconv.ParseFloat(m[1], 64)
		v.SetFloat(amount)
		return err
	default:
		var n int64
		if m := wholeNumber.FindStringSubmatch(text); m != nil {
			digits := strings.NewReplacer(",", "", "_", "", "k", "000", "K", "000", "M", "000000").Replace(m[1] + m[2] + m[3])
			n, _ = strconv.ParseInt(digits, 10, 64) // fifteen digits at most
		}
		if n == 0 || v.OverflowInt(n) {
			return fmt.Errorf("must be a whole number above 0, not %.40q", text)
		}
		v.SetInt(n)
	}
	return nil
}

func isOff(text string) bool {
	return slices.Contains([]string{"off", "false", "no", "none", "never"}, strings.ToLower(text))
}
