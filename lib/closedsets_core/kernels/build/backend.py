"""Optimizes LLVM bitcode for a variant, and emits an object file."""

import llvmlite.binding as llvm


def compile_bitcode(bitcode: bytes, triple: str, cpu: str, features: str) -> bytes:
    """Return a position-independent object file for LLVM's `triple`, `cpu` and `features`."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(
        cpu, features, opt=3, reloc="pic", codemodel="small"
    )
    module = llvm.parse_bitcode(bitcode)
    module.triple, module.data_layout = triple, str(machine.target_data)
    # LLVM inlines an internal function into its only caller however large it is, which slows the
    # search loop. With this linkage it weighs the cost.
    _replace_linkage(module, llvm.Linkage.internal, llvm.Linkage.linkonce_odr)
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization, options.slp_vectorization = True, False
    pass_builder = llvm.create_pass_builder(machine, options)
    pass_builder.getModulePassManager().run(module, pass_builder)
    _replace_linkage(module, llvm.Linkage.linkonce_odr, llvm.Linkage.internal)
    return machine.emit_object(module)


def _replace_linkage(module: llvm.ModuleRef, old: llvm.Linkage, new: llvm.Linkage) -> None:
    for function in module.functions:
        if function.linkage == old:
            function.linkage = new
