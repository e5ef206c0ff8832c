package ledger

import (
	standard "encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"llamasweep/receipts"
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

func TestEveryFieldIsReadAsWritten(t *testing.T) {
	var row receipts.Row
	fill(reflect.ValueOf(&row).Elem())
	row.Case.Axes = receipts.Axes{{Name: "context", Value: "32768"}, {Name: "--temp", Value: "1.0"},
		{Name: "--seed", Value: "0xffff"}, {Name: "--mlock", Value: "true"}, {Name: "n", Value: "010"}}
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

// Format 1 was defined by what encoding/json writes, so that is the reference.
func TestRowsAreEncodedAsFormat1(t *testing.T) {
	var full receipts.Row
	fill(reflect.ValueOf(&full).Elem())
	full.Case.Env = map[string]string{"B": "\u2028&", "A": "", "C": "1"}
	full.End.WallSeconds, full.End.EngineSeconds = 1e-9, 1e22
	zeros := receipts.Row{Case: &receipts.Case{Asked: receipts.Settings{Context: new(0)}}, Plan: &receipts.Plan{}, Measurement: &receipts.Measurement{Request: &receipts.Request{}}}
	for _, row := range []receipts.Row{full, zeros} {
		got, err := json.Marshal(&row, rowEncoding)
		must(t, err)
		want, err := standard.Marshal(row)
		must(t, err)
		if string(got) != string(want) {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
