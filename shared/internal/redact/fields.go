package redact

import "reflect"

// Fields masks secrets in every exported string that target holds, however deep, so that a field added to a stored
// type is covered from the start. A map entry, or a Value beside a Key or Name, is judged by its name too.
func Fields[T any](target *T) {
	walk(reflect.ValueOf(target).Elem())
}

func walk(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(Text(v.String()))
	case kind == reflect.Pointer && !v.IsNil():
		walk(v.Elem())
	case kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		for i := range v.Len() {
			walk(v.Index(i))
		}
	case kind == reflect.Map:
		settings, _ := reflect.TypeAssert[map[string]string](v)
		for name, value := range settings {
			settings[name] = Value(name, value)
		}
	case kind == reflect.Struct:
		walkStruct(v)
	}
}

func walkStruct(v reflect.Value) {
	name := ""
	for i := range v.NumField() {
		field := v.Field(i)
		if !field.CanSet() {
			continue
		}
		if field.Kind() == reflect.String {
			switch v.Type().Field(i).Name {
			case "Key", "Name":
				name = field.String()
			case "Value":
				field.SetString(Value(name, field.String()))
				continue
			}
		}
		walk(field)
	}
}
