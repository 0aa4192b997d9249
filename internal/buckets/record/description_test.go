package record

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLabelsAreCheckedAndPutInOrder(t *testing.T) {
	labels, err := NewLabels(map[string]string{"zone": "eu west", "track": "canary"})
	require.NoError(t, err)
	require.Equal(t, Labels{{Name: "track", Value: "canary"}, {Name: "zone", Value: "eu west"}}, labels)
	require.Equal(t, "unknown", labels.Value("rack"))
	require.ErrorContains(t, labels.RefuseTags([]string{"route", "zone"}), `"zone" is the name of a tag`)

	for label, want := range map[Label]string{
		{Name: "", Value: "a"}:                          `the name "" must be`,
		{Name: "a,b", Value: "a"}:                       `the name "a,b" must be`,
		{Name: "Host", Value: "a"}:                      "is built in",
		{Name: "zone", Value: ""}:                       `zone: the value "" must be`,
		{Name: "zone", Value: "a\n"}:                    "printable",
		{Name: "zone", Value: strings.Repeat("a", 256)}: "1 to 255 bytes",
		{Name: "zone", Value: "${ZONE}"}:                "an environment variable that is not set",
	} {
		_, err := NewLabels(map[string]string{label.Name: label.Value})
		require.ErrorContains(t, err, want)
	}
	many := map[string]string{}
	for i := range MaxLabels + 1 {
		many["label"+strconv.Itoa(i)] = "a"
	}
	_, err = NewLabels(many)
	require.ErrorContains(t, err, "17 given, the limit is 16")
}
