package document

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

func (d *Document) parseJSON() {
	const hint = "look for a missing or extra comma, quote or bracket here or just above; JSON has no comments"
	dec := jsontext.NewDecoder(bytes.NewReader(d.text), jsontext.AllowDuplicateNames(true))
	var err error
	d.root, err = d.jsonValue(dec)
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	after := bytes.TrimLeft(d.text[dec.InputOffset():], " \t\r\n")
	switch {
	case len(d.faults) > 0:
	case errors.Is(err, io.EOF):
		d.report(-1, "the file is empty", "write a JSON object in it")
	case isSyntax:
		d.report(int(syntax.ByteOffset), "not valid JSON: "+syntax.Err.Error(), hint)
	case err != nil:
		d.report(int(dec.InputOffset()), "not valid JSON: "+err.Error(), hint)
	case len(after) > 0:
		d.report(len(d.text)-len(after), "not valid JSON: there is more after the closing bracket", hint)
	default:
		d.root.offset = -1
	}
}

func (d *Document) jsonValue(dec *jsontext.Decoder) (*value, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	v := d.newValue(null, int(dec.InputOffset())-1)
	switch token.Kind() {
	case '"':
		v.kind, v.text = text, token.String()
	case 't', 'f':
		v.kind, v.text = boolean, token.String()
	case '0':
		if v.kind, v.text = integer, strings.TrimSuffix(token.String(), ".0"); strings.ContainsAny(v.text, ".eE") {
			v.kind = fraction
		}
	case '[':
		v.kind = array
		err = d.jsonMembers(dec, v, ']')
	case '{':
		v.kind = table
		err = d.jsonMembers(dec, v, '}')
	}
	return v, err
}

func (d *Document) jsonMembers(dec *jsontext.Decoder, parent *value, closer jsontext.Kind) error {
	for dec.PeekKind() != closer {
		var name string
		if parent.kind == table {
			token, err := dec.ReadToken()
			if err != nil {
				return err
			}
			if name = token.String(); parent.get(name) != nil {
				d.duplicate(name, int(dec.InputOffset()))
			}
		}
		child, err := d.jsonValue(dec)
		switch {
		case err != nil:
			return err
		case len(d.faults) > 0:
			return d.Err()
		case parent.kind == table:
			parent.put(name, child)
		default:
			parent.children = append(parent.children, child)
		}
	}
	_, err := dec.ReadToken()
	return err
}
