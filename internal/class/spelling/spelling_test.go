package spelling

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

var observables = []string{"cpu", "rootprocs", "users", "www_in", "www_out", "wwws_in"}

func TestMisspeltClassNamesTheNearestRealOne(t *testing.T) {
	for name, want := range map[string]string{
		"www_in_high_anomolous": "www_in_high_anomalous",
		"www_in_hihg_dev3":      "www_in_high_dev3",
		"www_in_high_dev4":      "www_in_high_dev1",
		"www_in_dev2":           "www_in_low_dev2",
		"www_in_hi_dev2":        "www_in_high_dev2",
		"ww_in_high_dev3":       "www_in_high_dev3",
		"rootproc_hgh_dev2":     "rootprocs_high_dev2",
		"RootProc_low_dev2":     "rootprocs_low_dev2",
		"cpu_high":              "cpu_high_ldt",
		"cpu_nromal":            "cpu_normal",
		"cpuhigh_dev1":          "cpu_high_dev1",
		"users":                 "users_normal",
		"entropy_www_inn_low":   "entropy_www_in_low",
		"entropy_www_in_lo":     "entropy_www_in_low",
		"any_anomaly":           "any_anomalous",
		"envd_frsh":             "envd_fresh",
		"Hr6":                   "Hr06",
	} {
		assert.ErrorContains(t, Check(name, observables), "did you mean "+want+"?", name)
	}
}

func TestRealClassesAndOtherHostsPass(t *testing.T) {
	for _, name := range []string{
		"RootProcs_low_dev2", "www_in_high_anomaly", "entropy_www_in_medium", "ENVD_FRESH", "Hr06", "Sunday",
		"busy", "db_dev2", "cpu_node7", "www_example_org", "freebsd", "ipv4_192_0_2", "_", "7",
		"db_high_mem", "worker_high", "gpu_high_01", "web_low_lat", "db_high_db1", "queue_low_example_org", "ml_anomaly_2",
	} {
		assert.NoError(t, Check(name, observables))
		assert.NoError(t, Check(name, nil))
	}
}

func TestWithoutAFeedOnlyTheFormIsChecked(t *testing.T) {
	assert.NoError(t, Check("queue_high_dev2", nil))
	assert.ErrorContains(t, Check("queue_high_anomolous", nil), "did you mean queue_high_anomalous?")
}

func TestClassWordsAfterAnObservableOrInAClassesOrderAreAMistake(t *testing.T) {
	for _, name := range []string{"www_high", "ww_in_high", "cpu_very_high", "cpu_high_busy", "queue_high_dev4", "queue_anomalous"} {
		assert.ErrorContains(t, Check(name, observables), "did you mean", name)
	}
}

func TestServicesMayComeAndGo(t *testing.T) {
	observed := []string{"cpu", "svc_up_nginx", "svc_up_worker_1", "svc_mem_worker_1"}
	for _, class := range []string{"svc_mem_nginx_high_anomalous", "svc_up_worker_2_low_anomalous", "svc_oom_postgresql_high_limit"} {
		assert.NoError(t, Check(class, observed))
	}
	for class, meant := range map[string]string{
		"svc_up_ngnix_low_anomalous": "svc_up_nginx_low_anomalous", "svc_memory_worker_1_high_dev2": "svc_mem_worker_1_high_dev2",
		"svc_up_nginx_low_anomalus": "svc_up_nginx_low_anomalous",
	} {
		assert.ErrorContains(t, Check(class, observed), "did you mean "+meant)
	}
}
