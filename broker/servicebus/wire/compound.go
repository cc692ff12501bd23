package wire

// Described splits a described value.
func (v Value) Described() (descriptor, value Value) {
	if v.Kind() != KindDescribed {
		return nil, nil
	}
	descriptor, rest, err := Next(v[1:])
	if err != nil {
		return nil, nil
	}
	return descriptor, rest
}

// Composite splits a described list, such as a performative, into its code and its fields.
func (v Value) Composite() (code uint64, fields List) {
	descriptor, value := v.Described()
	fields, _ = value.Items()
	return descriptor.Uint(), fields
}

// Items reads the elements of a list or an array, or the keys and values of a map in turn.
func (v Value) Items() (items List, ok bool) {
	kind := v.Kind()
	if kind != KindList && kind != KindMap && kind != KindArray {
		return nil, false
	}
	_, countWidth := layout(v[0])
	data := v.Data()
	if len(data) < countWidth {
		return nil, false
	}
	count, data := bigEndian(data[:countWidth]), data[countWidth:]
	if kind == KindArray {
		return arrayItems(count, data)
	}
	items = make(List, 0, min(count, uint64(len(data))))
	for range count {
		item, rest, err := Next(data)
		if err != nil {
			return nil, false
		}
		items, data = append(items, item), rest
	}
	return items, len(data) == 0
}

// maxArrayExpansion bounds how many times larger an array gets once each element has its own
// constructor: ten bytes on the wire can stand for four billion nulls.
const maxArrayExpansion = 64

func arrayItems(count uint64, data []byte) (items List, ok bool) {
	rest := data
	for len(rest) > 0 && kinds[rest[0]] == KindDescribed {
		var err error
		if _, rest, err = Next(rest[1:]); err != nil {
			return nil, false
		}
	}
	if len(rest) == 0 {
		return nil, count == 0
	}
	code := rest[0]
	constructor, rest := data[:len(data)-len(rest)+1], rest[1:]
	if count*uint64(len(constructor)) > maxArrayExpansion*uint64(len(data)) {
		return nil, false
	}
	for range count {
		length, ok := dataLength(code, rest)
		if !ok {
			return nil, false
		}
		items = append(items, append(append(Value{}, constructor...), rest[:length]...))
		rest = rest[length:]
	}
	return items, true
}

// Map reads a map, in its order on the wire.
func (v Value) Map() (entries Map, ok bool) {
	items, ok := v.Items()
	if !ok || v.Kind() != KindMap || len(items)%2 != 0 {
		return nil, false
	}
	entries = make(Map, len(items)/2)
	for i := range entries {
		entries[i] = Entry{Key: items[2*i], Value: items[2*i+1]}
	}
	return entries, true
}
