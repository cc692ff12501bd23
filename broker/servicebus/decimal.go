package servicebus

import (
	"fmt"
	"math/big"
	"strings"
)

// decimalFormats describes IEEE 754's decimals, by their width in bytes.
var decimalFormats = map[int]struct{ exponentBits, bias int }{4: {8, 101}, 8: {10, 398}, 16: {14, 6176}}

// decimalText shows a decimal in the binary integer encoding that AMQP uses.
func decimalText(data []byte) string {
	format, all := decimalFormats[len(data)], new(big.Int).SetBytes(data)
	sign := strings.Repeat("-", int(data[0]>>7))
	coefficientBits := 8*len(data) - 1 - format.exponentBits
	coefficient := new(big.Int)
	switch combination := data[0] >> 2 & 0b11111; {
	case combination == 0b11111:
		return "NaN"
	case combination == 0b11110:
		return sign + "Inf"
	case combination >= 0b11000: // the coefficient begins with an implied 100
		coefficientBits -= 2
		coefficient.SetBit(coefficient, coefficientBits+2, 1)
	}
	high, low := new(big.Int).DivMod(all, new(big.Int).Lsh(big.NewInt(1), uint(coefficientBits)), new(big.Int))
	digits := coefficient.Add(coefficient, low).String()
	exponent := int(high.Int64()&(1<<format.exponentBits-1)) - format.bias
	switch point := len(digits) + exponent; {
	case exponent == 0:
		return sign + digits
	case exponent > 0 || point < -5:
		return fmt.Sprintf("%s%se%d", sign, digits, exponent)
	case point > 0:
		return sign + digits[:point] + "." + digits[point:]
	default:
		return sign + "0." + strings.Repeat("0", -point) + digits
	}
}
