// Package version names this build of trailcount.
package version

// Number is what --version prints and what a writer tells the fleet. Release
// builds may set it with -ldflags -X.
var Number = "0.3.0"
