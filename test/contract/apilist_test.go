package contract

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// apiLister lists an API with one line for each thing that a caller can rely on, as Go's api/*.txt files do.
// A compatible change only adds lines.
//
// No line says where a type is defined. A type goes by its public name, whether that is an alias or a definition.
// A type that callers can reach but not name goes by the place where they first reach it.
type apiLister struct {
	module string // the prefix of the paths of the module's packages
	names  map[*types.TypeName]string
	lines  []string
}

// listAPI lists the packages' exported names that the released listing has. With -extend it lists the others too.
// New names and second names come last, so that they do not change the lines that mention an old type.
func listAPI(module string, packages []*types.Package, released []string) []string {
	var first, last []types.Object
	for _, pkg := range packages {
		for _, name := range pkg.Scope().Names() {
			object := pkg.Scope().Lookup(name)
			listedAs := func(kind string) bool {
				prefix := publicName(object) + ": " + kind
				return slices.ContainsFunc(released, func(line string) bool { return strings.HasPrefix(line, prefix) })
			}
			switch {
			case !object.Exported():
			case listedAs("alias of"):
				last = append(last, object)
			case listedAs(""):
				first = append(first, object)
			case *extend || released == nil:
				last = append(last, object)
			}
		}
	}
	lister := &apiLister{module: module, names: map[*types.TypeName]string{}}
	lister.list(first)
	lister.list(last)
	return lister.lines
}

func publicName(object types.Object) string { return object.Pkg().Name() + "." + object.Name() }

func (l *apiLister) add(name, format string, args ...any) {
	l.lines = append(l.lines, name+": "+fmt.Sprintf(format, args...))
}

func (l *apiLister) list(objects []types.Object) {
	for _, object := range objects {
		named, isNamed := types.Unalias(object.Type()).(*types.Named)
		_, isType := object.(*types.TypeName)
		if isType && isNamed && l.inModule(named) && l.names[named.Obj()] == "" {
			l.names[named.Obj()] = publicName(object)
		}
	}
	for _, object := range objects {
		name := publicName(object)
		text := l.format(object.Type(), name)
		switch object := object.(type) {
		case *types.Const:
			l.add(name, "const %s = %s", text, object.Val().ExactString())
		case *types.Var:
			l.add(name, "var %s", text)
		case *types.Func:
			l.add(name, "%s", text)
		case *types.TypeName:
			if text == name {
				l.listType(name, types.Unalias(object.Type()).(*types.Named))
			} else {
				l.add(name, "alias of %s", text)
			}
		}
	}
}

func (l *apiLister) inModule(named *types.Named) bool {
	pkg := named.Obj().Pkg()
	return pkg != nil && strings.HasPrefix(pkg.Path(), l.module)
}

func (l *apiLister) listType(name string, named *types.Named) {
	head := "type" + l.typeParameters(named.TypeParams(), name)
	switch underlying := named.Underlying().(type) {
	case *types.Interface:
		l.add(name, "%s interface", head)
		l.listInterface(name, underlying)
		return
	case *types.Struct:
		l.add(name, "%s struct", head)
		l.listFields(name, named, underlying)
	default:
		l.add(name, "%s %s", head, l.format(underlying, name))
	}
	if types.Comparable(named) {
		l.add(name, "comparable")
	}
	values := types.NewMethodSet(named)
	for selection := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		method := selection.Obj()
		if !method.Exported() {
			continue
		}
		place := name + "." + method.Name()
		l.add(place, "method %s", l.format(selection.Type(), place))
		if values.Lookup(method.Pkg(), method.Name()) != nil {
			l.add(place, "callable on a value")
		}
	}
}

// listFields includes the fields that embedded structs promote.
func (l *apiLister) listFields(name string, outer types.Type, fields *types.Struct) {
	for field := range fields.Fields() {
		selected, _, _ := types.LookupFieldOrMethod(outer, true, field.Pkg(), field.Name())
		if selected != field {
			continue
		}
		if field.Exported() {
			place := name + "." + field.Name()
			l.add(place, "field %s", l.format(field.Type(), place))
		}
		embedded := field.Type()
		if pointer, isPointer := embedded.(*types.Pointer); isPointer {
			embedded = pointer.Elem()
		}
		if inner, isStruct := embedded.Underlying().(*types.Struct); isStruct && field.Embedded() {
			l.listFields(name, outer, inner)
		}
	}
}

func (l *apiLister) listInterface(name string, iface *types.Interface) {
	var methods []string
	for method := range iface.Methods() {
		if method.Exported() {
			place := name + "." + method.Name()
			l.add(place, "method %s", l.format(method.Type(), place))
			methods = append(methods, method.Name())
		}
	}
	// One line names all the methods, because one more would break the callers' implementations.
	if len(methods) == iface.NumMethods() {
		l.add(name, "implemented by the methods (%s)", strings.Join(methods, ", "))
	}
	// Each term of a constraint has its own line, because one more breaks no caller.
	for embedded := range iface.EmbeddedTypes() {
		if union, isUnion := embedded.(*types.Union); isUnion {
			for term := range union.Terms() {
				l.add(name, "permits %s", l.term(term, name))
			}
		}
	}
}

// format writes a type with no names of parameters, which callers cannot depend on. The type is used at place.
func (l *apiLister) format(t types.Type, place string) string {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		return types.Typ[t.Kind()].Name()
	case *types.Named:
		return l.named(t, place)
	case *types.TypeParam:
		return fmt.Sprint("$", t.Index())
	case *types.Pointer:
		return "*" + l.format(t.Elem(), place)
	case *types.Slice:
		return "[]" + l.format(t.Elem(), place)
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.format(t.Elem(), place))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", l.format(t.Key(), place), l.format(t.Elem(), place))
	case *types.Chan:
		kinds := map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}
		return kinds[t.Dir()] + l.format(t.Elem(), place)
	case *types.Signature:
		text := "func" + l.typeParameters(t.TypeParams(), place) + l.tuple(t.Params(), t.Variadic(), place)
		if t.Results().Len() > 0 {
			text += " " + l.tuple(t.Results(), false, place)
		}
		return text
	case *types.Interface:
		if t.Empty() {
			return "any"
		}
	}
	return types.TypeString(t, (*types.Package).Name)
}

func (l *apiLister) named(t *types.Named, place string) string {
	name := l.names[t.Obj()]
	switch {
	case t.Obj().Pkg() == nil:
		name = t.Obj().Name()
	case !l.inModule(t):
		name = t.Obj().Pkg().Path() + "." + t.Obj().Name()
	case name == "":
		name = "(type in " + place + ")"
		l.names[t.Obj()] = name
		l.listType(name, t.Origin())
	}
	var arguments []string
	for argument := range t.TypeArgs().Types() {
		arguments = append(arguments, l.format(argument, place))
	}
	return name + bracketed(arguments)
}

func (l *apiLister) term(term *types.Term, place string) string {
	if term.Tilde() {
		return "~" + l.format(term.Type(), place)
	}
	return l.format(term.Type(), place)
}

func (l *apiLister) typeParameters(parameters *types.TypeParamList, place string) string {
	var texts []string
	for parameter := range parameters.TypeParams() {
		texts = append(texts, l.format(parameter, place)+" "+l.format(parameter.Constraint(), place))
	}
	return bracketed(texts)
}

func (l *apiLister) tuple(tuple *types.Tuple, variadic bool, place string) string {
	var texts []string
	for variable := range tuple.Variables() {
		texts = append(texts, l.format(variable.Type(), place))
	}
	if variadic {
		last := len(texts) - 1
		texts[last] = "..." + strings.TrimPrefix(texts[last], "[]")
	}
	return "(" + strings.Join(texts, ", ") + ")"
}

func bracketed(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return "[" + strings.Join(texts, ", ") + "]"
}
