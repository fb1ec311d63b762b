package human

import (
	"cmp"
	"regexp"
	"strings"
)

// functor finds the template argument that tells one generic kernel from the
// next: in PyTorch's, the functor or the function that made the lambda.
var functor = regexp.MustCompile(`\w*(?:Functor|_kernel_cuda|_kernel_impl|Kernel(?:CUDA)?Impl|_cuda_out|Ops?\b)\w*|cutlass_\w+`)

// unnamed is NVIDIA's anonymous namespace. ncu drops its "<" with the namespaces before
// it, so in "f<unnamed>::T>" that bracket is the template's.
var unnamed = regexp.MustCompile(`(\B<|\b)unnamed>::`)

// WithoutAnonymous takes the anonymous namespaces out of a name.
func WithoutAnonymous(name string) string {
	if strings.Contains(name, "unnamed>::") { // which is far quicker than the pattern
		name = unnamed.ReplaceAllString(name, "")
	}
	return strings.ReplaceAll(name, "(anonymous namespace)::", "")
}

// KernelName shortens a demangled kernel name, which can run to kilobytes, to the
// function and what it does:
//
//	void at::native::vectorized_elementwise_kernel<4, at::native::AddFunctor<float>>(int, ...)
//
// becomes "vectorized_elementwise_kernel<AddFunctor>".
func KernelName(name string) string {
	signature := WithoutAnonymous(name)
	head, rest := signature, ""
	if i := strings.IndexAny(signature, "<("); i > 0 {
		head, rest = signature[:i], signature[i:]
	}
	if head == signature && !strings.Contains(head, "::") || strings.HasSuffix(head, " ") {
		return name // no C++ signature
	}
	if strings.TrimPrefix(head, "std::") == "enable_if" { // the return type comes first
		if _, function, ok := strings.Cut(rest, "::type "); ok {
			return KernelName(function)
		}
	}
	short := head[strings.LastIndexAny(head, ": ")+1:]
	if strings.HasPrefix(rest, "<") {
		for _, what := range functor.FindAllString(rest, 4) {
			if !strings.HasPrefix(what, "gpu_kernel") && what != "BinaryFunctor" && !strings.HasSuffix(what, "UnaryFunctor") {
				return short + "<" + what + ">"
			}
		}
	}
	return cmp.Or(short, name)
}
