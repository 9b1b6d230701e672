package function_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/lang/function"
)

func TestAModuleSetsClassesAndVariables(t *testing.T) {
	w := newWorld(t)
	w.write("module:probe", `#!/bin/sh
printf '%s\r\n' +a,b -b -c +c +web-1 "=seen=$CFALLCLASSES" "=sum=$#: $2=2" "-- done --" "" = +
echo trouble >&2
`)
	want := function.Effects{
		Define: []string{"a", "c", "web_1"}, Undefine: []string{"b"},
		Variables: []function.Variable{{Name: "seen", Value: data("any:debian_12:linux")}, {Name: "sum", Value: data("2: 1 + 1=2")}},
		Output:    []string{"-- done --", "=", "+", "trouble"},
	}
	effects, err := function.Module(t.Context(), w.host, w.scope, "module:probe", command.Line{Text: `x "1 + 1"`})
	require.NoError(t, err)
	assert.Equal(t, want, effects)
	assert.Equal(t, function.Result{Truth: true, Effects: want}, w.call(`PrepModule(probe,x "1 + 1")`))
}

func TestAModuleThatFailsStillCounts(t *testing.T) {
	w := newWorld(t)
	require.NoError(t, os.Mkdir(w.dir+"/my modules", 0o755))
	w.write("my modules/half", "#!/bin/sh\necho +begun; exit 3\n")
	w.scope["ModuleDirectory"] = w.dir + "/my modules"
	result, warning := w.try("PrepModule(module:half)")
	assert.Equal(t, function.Result{Failed: true, Effects: function.Effects{Define: []string{"begun"}}}, result)
	assert.Contains(t, warning, "exit status 3")

	_, warning = w.try("PrepModule(module:other)")
	assert.Contains(t, warning, "there is no module:other in "+w.dir+"/my modules")
}

func TestClassesMayFollowAModulesName(t *testing.T) {
	w := newWorld(t)
	w.write("module:role.sh", "#!/bin/sh\necho +web\n")
	effects, err := function.Module(t.Context(), w.host, w.scope, "module:role.sh.web.db", command.Line{})
	require.NoError(t, err)
	assert.Equal(t, []string{"web"}, effects.Define)
}

func TestAModuleThatOthersCanWriteIsNotRun(t *testing.T) {
	w := newWorld(t)
	module := w.write("module:m", "#!/bin/sh\ntouch "+w.dir+"/ran\n")
	for _, path := range []string{module, w.dir} {
		require.NoError(t, os.Chmod(path, 0o777))
		_, warning := w.try("PrepModule(m)")
		assert.Contains(t, warning, "can write")
		assert.NoFileExists(t, w.dir+"/ran")
		require.NoError(t, os.Chmod(path, 0o700))
	}
	assert.True(t, w.call("PrepModule(m)").Truth)
	assert.FileExists(t, w.dir+"/ran")
}
