package receipts

import (
	"reflect"
	"testing"
	"time"
)

// fill sets every field below value, so that a new one is tested as it is added.
func fill(value reflect.Value) {
	switch kind := value.Kind(); {
	case value.Type() == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(time.Date(2026, 5, 1, 22, 0, 0, 1, time.UTC)))
	case kind == reflect.Struct:
		for i := range value.NumField() {
			if value.Type().Field(i).Tag.Get("json") != "-" {
				fill(value.Field(i))
			}
		}
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem())
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0))
	case kind == reflect.Map:
		key, element := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		fill(key)
		fill(element)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, element)
	case kind == reflect.String:
		value.SetString("<é> \"x\"\n\\")
	case kind == reflect.Bool:
		value.SetBool(true)
	case value.CanInt():
		value.SetInt(1)
	default:
		value.SetFloat(1.0 / 3)
	}
}

// Rows are written and read by different JSON libraries.
func TestEveryFieldIsReadAsWritten(t *testing.T) {
	var row Row
	fill(reflect.ValueOf(&row).Elem())
	row.Case.Axes = Axes{{"context", "32768"}, {"--temp", "1.0"}, {"--seed", "0xffff"}, {"--mlock", "true"}, {"n", "010"}}
	dir := t.TempDir()
	w, _ := open(t, dir, Worker{Name: "box"})
	must(t, w.Append(row))
	chains, err := Read(dir)
	must(t, err)
	got, want := reflect.ValueOf(chains[0].Rows[0]), reflect.ValueOf(row)
	for i := range want.NumField() {
		if !reflect.DeepEqual(got.Field(i).Interface(), want.Field(i).Interface()) {
			t.Errorf("%s came back as %+v", want.Type().Field(i).Name, got.Field(i))
		}
	}
}
