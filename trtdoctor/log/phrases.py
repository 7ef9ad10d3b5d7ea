"""Fixed phrases that mark a build's progress, its crash, or an error that merely follows another."""

import re

from .events import Phase

# The first match wins. A `node` group names what the builder began to work on.
PROGRESS: list[tuple[Phase, re.Pattern[str]]] = [
    (
        "finished",
        re.compile(
            r"Engine generation completed|Engine built in|&&&& PASSED|Total Host Persistent Memory"
            r"|Finished engine build|Total Activation Memory|TensorRT-managed allocation in building engine"
            r"|Created engine with size|serialize cuda engine to file: .{1,400} successfully"
            r"|Build TRT engine elapsed time"
        ),
    ),
    ("timing tactics", re.compile(r"Timing Runner: (?P<node>.+?)(?: \(\w+(?:\[\w+\])?\))?$")),
    ("timing tactics", re.compile(r"=== Computing costs for (?P<node>.+)$")),
    ("timing tactics", re.compile(r"(?:Local|Global) timing cache in use|Autotuning format|Starting Calibration")),
    (
        "generating the engine",
        re.compile(r"Detected \d+ inputs and \d+ output|Compiler backend is used during \w+ build"),
    ),
    ("parsing", re.compile(r"^(?:Static check for p|P)arsing node: (?P<node>.*) \[(?P<op>\S+)\]$")),
    ("setup", re.compile(r"^trtdoctor: building ")),
    ("parsing", re.compile(r"^Start parsing network|^Input filename:")),
    (
        "optimizing",
        re.compile(
            r"^Finish(?:ed)? parsing network|Graph (?:construction|optimization)|Init cuDNN|^Building (?:an? |the )?"
            r"(?:TensorRT |TRT |CUDA )?[Ee]ngine"
        ),
    ),
]

CRASHES = {
    "SIGSEGV": r"[Ss]egmentation [Ff]ault|SIGSEGV|[Aa]ccess violation|(?i:0xC0000005)|3221225477|-1073741819"
    r"|exit code 139|Signal \(11\)|段错误|セグメンテーション違反|세그멘테이션 오류"
    r"|Speicherzugriffsfehler|Erreur de segmentation"
    r"|Violación de segmento|Falha de segmenta|Errore di segmentazione|Ошибка сегментирования|程式記憶體區段錯誤",
    "SIGFPE": r"Floating point exception|SIGFPE|浮点数例外|Gleitkomma-Ausnahme",
    "SIGILL": r"Illegal instruction|SIGILL|非法指令",
    "SIGBUS": r"Bus error|SIGBUS|总线错误",
    "SIGKILL": r"Killed(?! process)\b|SIGKILL|exit code 137|exited with code 137|OOMKilled"
    r"|killed {2,}\S|Out of memory: Kill|已杀死|강제 종료"
    r"|強制終了|Getötet|Processus arrêté|Убито|Terminado \(killed\)",
    "SIGABRT": r"Aborted\b|SIGABRT|terminate called|free\(\): invalid|double free or corruption|malloc\(\): |__GI_abort"
    r"|stack smashing detected|corrupted size vs|(?i:0xC0000409)|3221226505|已放弃|中止|Abgebrochen|Abandon \(|Abortado"
    r"|Аварийный останов|core dumped|核心已转储",
}
# Shells and runtimes print these at the start of a line or after a fixed lead-in; prose has them mid-sentence.
CRASH_LEAD = (
    r"^(?:\S*: (?:line \d+: )? *\d* *|\[\d+\][+-]? +\d* *|Fatal Python error: |Windows fatal exception: |#\d+ .{0,60}"
    r"|Thread .{0,60} received signal |Program (?:received|terminated with) signal |trtdoctor: .{0,40}"
    r"|Process finished with .{0,60}|.{0,60}(?:returned non-zero exit status|died with <Signals\.|exited with code) ?"
    r"|\s*Reason: +|\[[\d. ]+\] |\*\*\* |\S+ (?=exited with code)|.{0,200}\d+(?:\.\d+)?(?:it/s|s/it)\] ?)?"
)

FOLLOW_ON = re.compile(
    r"Assertion [`']?!?\w*(?:[eE]ngine|plan|builder|serialized)\w*(?:Ptr)?(?: != nullptr)?'? failed"
    r"|Engine could not be created|(?:Building engine|Engine (?:set up|creation|serialization|building)) failed"
    r"|Parsing model failed|Network (?:And Config setup|validation|creation) failed|&&&& FAILED|Invalid Engine\."
    r"|(?i:fail(?:ed|ure)?:? (?:to |while )?(?:build|create|parse|parsing|get|load) (?:the |an? )?(?:tensorrt |trt "
    r"|cuda |serialized )*(?:engine|onnx|network|object))|(?i:build (?:trt "
    r"|cuda )?engine (?:file )?failed)|Could not parse ONNX correctly|Could not deserialize engine"
    r"|Engine deserialization failed|Deserialize (?:the cuda )?engine failed|Network must have at least one output"
    r"|all backend strategies failed|No Myelin Error exists|Output shape can not be computed|m\w+Counter\.use_count"
    r"|Destroying an? \w+ object before|Builder failed while"
    r"|'NoneType' object (?:has no attribute '(?:serialize|create_execution_context|num_\w+|__enter__|get_\w+)'"
    r"|does not support the context manager)|bytes-like object is required, not 'NoneType'|AttributeError: __enter__"
    r"|deserialize_cuda_engine\(\): incompatible function|factory function returned nullptr|engine build returned None"
    r"|TensorRT EP (?:failed to create|could not build) engine|trtexec execution fails|TensorRT: export failure"
    r"|(?:trtexec|tensorrt_rtx).{0,2000} returned non-zero exit status|Unable to (?:build|create) (?:TensorRT )?engine"
    r"|Building (?:the )?(?:serialized network|TensorRT engine) failed|trtdoctor: the (?:build failed|command exited)"
)
