package sqsbundle

import (
	"strconv"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"github.com/lazaret-dlq/lazaret"
)

func TestAMessageThatIsMovedBackAndFailsAgainKeepsItsAttributes(t *testing.T) {
	own, evidence := Attributes{}, map[string]string{lazaret.HeaderFailureReason: "late"}
	for i := range MaxAttributes {
		own[strconv.Itoa(i)] = types.MessageAttributeValue{DataType: new("Number"), StringValue: new(strconv.Itoa(i))}
	}
	twice := Add(Add(own, evidence), evidence)
	require.Len(t, twice, MaxAttributes)
	restored := Restore(twice)
	delete(restored, lazaret.HeaderFailureBundle)
	require.Equal(t, own, restored)
}
