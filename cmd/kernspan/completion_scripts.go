package main

// completionScripts holds a template for each shell, to be run on a grammar.
// In each, q quotes a text as that shell wants it.
var completionScripts = map[string]string{"bash": bashScript, "zsh": zshScript, "fish": fishScript, "powershell": powershellScript}

// The script keeps to what macOS's bash 3.2 has, and needs no bash-completion.
// Where it offers nothing, "-o default" has bash offer files.
const bashScript = `# bash completion for kernspan

_kernspan() {
	local word=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD-1]} command=${COMP_WORDS[1]}
	local flags= words= runs= files=yes i
	COMPREPLY=()

	# Bash splits --flag=value into three words.
	if [[ $word == = ]]; then
		word=
	elif [[ $flag == = ]]; then
		flag=${COMP_WORDS[COMP_CWORD-2]}
	fi

	if ((COMP_CWORD == 1)); then
		flags={{q (join .Spellings)}} words={{q (join .Names)}} files=
	else
		case $command in
		{{- range .Commands}}
		{{.Name}})
			flags={{q (join .Spellings)}}{{if .Runs}} runs=yes{{end}}
			{{- with .Operands}} words={{q (join .)}} files={{end}}
			case $flag in
			{{- range .Flags}}{{if .Value}}
			{{join .Spellings "|"}}) flags={{if not .File}} files={{end}}{{with .Choices}} words={{q (join .)}}{{end}} ;;
			{{- end}}{{end}}
			esac
			;;
		{{- end}}
		esac
	fi

	for ((i = 2; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		if [[ $runs && $word != */* ]] && ((i + 1 == COMP_CWORD)); then
			COMPREPLY=($(compgen -c -- "$word"))
		fi
		return 0
	done

	[[ $word == -* ]] && words=$flags
	[[ $files ]] || compopt +o default 2>/dev/null
	COMPREPLY=($(compgen -W "$words" -- "$word"))
	return 0
}

complete -o default -F _kernspan kernspan
`

const zshScript = `#compdef kernspan

_kernspan() {
	if ((CURRENT == 2)); then
		local -a choices
		if [[ $PREFIX == -* ]]; then
			choices=({{range .Flags}}{{$usage := .Usage}}{{range .Spellings}} {{q (print . ":" $usage)}}{{end}}{{end}} )
		else
			choices=(
			{{- range .Commands}}
				{{q (print .Name ":" .Usage)}}
			{{- end}}
			)
		fi
		_describe command choices
		return
	fi

	shift words
	((CURRENT--))
	local dashes=${words[(i)--]}
	case $words[1] in
	{{- range .Commands}}
	{{.Name}})
		{{- if .Runs}}
		if ((dashes < CURRENT)); then
			shift $dashes words
			((CURRENT -= dashes))
			_normal
			return
		fi
		{{- end}}
		_arguments -S : \
		{{- range $f := .Flags}}{{range .Spellings}}
			{{q (zshFlag $f .)}} \
		{{- end}}{{end}}
			{{with .Operands}}{{q (print "1:argument:(" (join .) ")")}}{{else}}'*:file:_files'{{end}}
		;;
	{{- end}}
	esac
}

# The file is either found in fpath, as the body of _kernspan, or sourced.
if [[ $funcstack[1] == _kernspan ]]; then
	_kernspan "$@"
else
	compdef _kernspan kernspan
fi
`

const fishScript = `# fish completion for kernspan

# Succeeds among the command's own arguments, which end at --.
function __kernspan_in -a command
    set -l words (commandline -opc)
    test "$words[2]" = $command; and not contains -- -- $words
end

function __kernspan_at_program -a command
    set -l words (commandline -opc)
    test "$words[2]" = $command -a "$words[-1]" = --
end

function __kernspan_at_command
    test (count (commandline -opc)) = 1
end

complete -c kernspan -e
complete -c kernspan -n __kernspan_at_command -f
{{- define "flag"}}
	{{- range .Names}} {{if eq (len .) 1}}-s{{else}}-l{{end}} {{.}}{{end}}
	{{- if .File}} -rF{{else if .Value}} -x{{end}}
	{{- with .Choices}} -a {{q (join .)}}{{end}} -d {{q .Usage}}
{{- end}}
{{- range .Flags}}
complete -c kernspan -n __kernspan_at_command{{template "flag" .}}
{{- end}}
{{- range .Commands}}{{$in := q (print "__kernspan_in " .Name)}}

complete -c kernspan -n __kernspan_at_command -a {{.Name}} -d {{q .Usage}}
{{- if .Runs}}
complete -c kernspan -n '__kernspan_at_program {{.Name}}' -fa '(__fish_complete_command)'
{{- end}}
{{- with .Operands}}
complete -c kernspan -n {{$in}} -fa {{q (join .)}}
{{- end}}
{{- range .Flags}}
complete -c kernspan -n {{$in}}{{template "flag" .}}
{{- end}}
{{- end}}
`

// Where the script offers nothing, PowerShell offers files.
const powershellScript = `# PowerShell completion for kernspan

Register-ArgumentCompleter -Native -CommandName kernspan, kernspan.exe -ScriptBlock {
    param($word, $line, $cursor)

    {{- define "flags"}}
            Flags = [ordered]@{
            {{- range $f := .Flags}}{{range .Spellings}}
                {{q .}} = @{ Usage = {{q $f.Usage}}{{if $f.Value}}; Value = $true; Choices = -split {{q (join $f.Choices)}}{{end}} }
            {{- end}}{{end}}
            }
    {{- end}}

    $commands = @{
        '' = @{
            Operands = -split {{q (join .Names)}}
            {{- template "flags" .}}
        }
    {{- range .Commands}}
        {{q .Name}} = @{
            Usage = {{q .Usage}}
            Operands = -split {{q (join .Operands)}}
            {{- template "flags" .}}
        }
    {{- end}}
    }

    $before = @($line.CommandElements | Where-Object { $_.Extent.EndOffset -lt $cursor } | ForEach-Object { $_.Extent.Text })
    $command = $commands["$($before[1])"]
    if (-not $command -or $before -contains '--') { return }

    $flag, $prefix = $command.Flags[$before[-1]], ''
    if ($word -match '^(--[^=]+)=') { $flag, $prefix = $command.Flags[$Matches[1]], $Matches[0] }
    $offers = if ($flag -and $flag.Value) { $flag.Choices | ForEach-Object { $prefix + $_ } }
        elseif ($word.StartsWith('-')) { $command.Flags.Keys }
        else { $command.Operands }

    $offers | Where-Object { $_ -and $_.StartsWith($word) } | ForEach-Object {
        $about = if ($_.StartsWith('-')) { $command.Flags[$_] } else { $commands[$_] }
        $tip = if ($about) { $about.Usage } else { $_ }
        [System.Management.Automation.CompletionResult]::new($_, $_, 'ParameterValue', $tip)
    }
}
`
