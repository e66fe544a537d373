"""The parts of XLA's protos that hloscope reads, in a descriptor pool of their own.

The pool is private, so it cannot clash with the one in which TensorFlow registers
the same messages. Names and numbers are XLA's, but types are chosen for reading:

- Enums are plain integers, and maps are lists of pairs.
- A message that recurs, such as a shape, stays `bytes`, to be decoded once per distinct value.
- Packed floats stay `bytes`, which keeps the bits of every NaN.
- A scalar whose presence matters is a list of at most one.
- An instruction is split in two. `HloInstructionProto` has what differs from one
  instruction to the next, and `InstructionForm` has the opcode and the rest.
"""

from __future__ import annotations

import functools
from typing import Any, Final, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message: TypeAlias = Any
"""An instance of one of the classes that `message_class` builds at run time."""

# Each field is `name=number`, then `:type` unless it is an int64, then `*` if it repeats.
_CONTAINERS: Final = {
    "Nothing": "",
    "HloSnapshot": "hlo=1:bytes execution_platform=4:string",
    # An HloUnoptimizedSnapshot also starts with its module, so it reads as one of these.
    "HloProto": "hlo_module=1:bytes buffer_assignment=3:bytes",
    "HloModuleProto": """name=1:string entry_computation_name=2:string
        computations=3:HloComputationProto* host_program_shape=4:ProgramShape id=5
        entry_computation_id=6 schedule=7:Schedule input_output_alias=8:Aliases
        dynamic_parameter_binding=9:bytes cross_program_prefetches=10:bytes* is_dynamic=11:bool
        spmd_output_sharding=12:bytes profile_info=13:bytes* spmd_parameters_shardings=14:bytes*
        device_assignment=15:DeviceAssignment use_auto_spmd_partitioning=16:bool
        stack_frame_index=17:StackFrameIndex buffer_donor=18:Donors
        frontend_attributes=19:FrontendAttributes original_value_recovery_table=20:RecoveryTable
        device_type=21:string payloads=22:bytes* pjrt_id=23 debug_attributes=24:DebugEntry*
        backend_config=25:bytes""",
    "HloComputationProto": """name=1:string instructions=2:HloInstructionProto*
        program_shape=4:bytes id=5 root_id=6 is_fusion_computation=7:bool
        execution_thread=8:string backend_config=9:bytes""",
    "HloInstructionProto": """name=1:string opcode=2:string shape=3:bytes metadata=7:bytes
        literal=8:bytes id=35 operand_ids=36* control_predecessor_ids=37*
        called_computation_ids=38*""",
}

# The reader walks the computations itself, in `messages`.
_CONTAINERS["ModuleHeader"] = _CONTAINERS["HloModuleProto"].replace("HloComputationProto", "bytes")

_HEADER: Final = {
    "ProgramShape": "parameters=1:bytes* result=2:bytes parameter_names=3:bytes*",
    "Schedule": "sequences=1:ScheduleEntry*",
    "ScheduleEntry": "key=1 value=2:Sequence",
    "Sequence": "instruction_ids=1*",
    "Aliases": "entries=1:Alias*",
    "Alias": "output_shape_index=1* parameter_number=2 parameter_shape_index=3* kind=4",
    "Donors": "entries=1:Donor*",
    "Donor": "parameter_number=1 parameter_shape_index=2*",
    "DeviceAssignment": "replica_count=1 computation_count=2 computation_devices=3:Devices*",
    "Devices": "replica_device_ids=1*",
    "StackFrameIndex": """file_names=1:bytes* function_names=2:bytes*
        file_locations=3:FileLocation* stack_frames=4:StackFrame*""",
    "FileLocation": "file_name_id=1 function_name_id=2 line=3 column=4 end_line=5 end_column=6",
    "StackFrame": "file_location_id=1 parent_frame_id=2",
    "RecoveryTable": "entries=1:Recovery*",
    "Recovery": """old_original_array=1:OriginalArray new_original_array=2:OriginalArray
        recovery_module=3:bytes""",
    "DebugEntry": "original_array=1:OriginalArray debug_attributes=2:DebugAttributes*",
    # Text has no place for the last two fields.
    "DebugAttributes": """log_mode=1 callback_id=2 op_id=3 partitioned=4:bool
        operands_sharding=5:bytes x64_config=6:bytes""",
}

_VALUES: Final = {
    "ShapeProto": """element_type=2 dimensions=3* tuple_shapes=4:bytes* layout=5:Layout
        is_dynamic_dimension=6:bool*""",
    "Layout": """minor_to_major=1* format=4 tiles=6:Tile* element_size_in_bits=7 memory_space=8
        dim_level_types=9* index_primitive_type=11 pointer_primitive_type=12 dim_unique=13*
        dim_ordered=14* dynamic_shape_metadata_prefix_bytes=15
        tail_padding_alignment_in_elements=16 split_configs=17:Split*""",
    "Tile": "dimensions=1*",
    "Split": "dimension=1 split_indices=2*",
    "LiteralProto": """shape=1:bytes preds=2:bytes u8s=3:bytes s32s=4:int32* s64s=5*
        u32s=6:uint32* u64s=7:uint64* f32s=8:bytes f64s=9:bytes tuple_literals=10:bytes*
        f16s=11:bytes c64s=12:bytes bf16s=13:bytes s8s=15:bytes u16s=16:bytes s16s=17:bytes
        c128s=18:bytes f8e5m2s=19:bytes f8e4m3fns=20:bytes s4s=21:bytes u4s=22:bytes
        f8e4m3b11fnuzs=23:bytes f8e5m2fnuzs=24:bytes f8e4m3fnuzs=25:bytes s2s=26:bytes
        u2s=27:bytes f8e4m3s=28:bytes f8e3m4s=29:bytes s1s=30:bytes u1s=31:bytes
        f4e2m1fns=32:bytes f8e8m0fnus=33:bytes dynamic_sizes=34* f6e3m2fns=35:bytes
        f6e2m3fns=36:bytes""",
    "OpMetadata": """op_type=1:bytes op_name=2:bytes source_file=3:bytes source_line=4
        profile_type=5* deduplicated_name=12:bytes stack_frame_id=15 scheduling_name=16:bytes
        source_end_line=17 source_column=18 source_end_column=19 metadata_payload=20:Payload""",
    "Payload": "value=1:bytes id=2*",
}

_ATTRIBUTES: Final = {
    "InstructionForm": """opcode=2:string parameter_number=9 fusion_kind=11:string tuple_index=13
        dimensions=14* window=15:Window convolution_dimension_numbers=16:ConvolutionDimensions
        slice_dimensions=17:Slice* exponent_bits=18 mantissa_bits=19 dynamic_slice_sizes=20*
        padding_config=21:Padding outfeed_config=22:bytes distribution=23 epsilon=24:float
        feature_index=25 channel_id=26 infeed_config=27:bytes custom_call_target=28:bytes
        outfeed_shape=29:bytes dot_dimension_numbers=30:DotDimensions fft_type=31 fft_length=32*
        gather_dimension_numbers=33:GatherDimensions gather_slice_sizes=34*
        sharding=40:OpSharding backend_config=43:bytes all_reduce_id=45 is_host_transfer=47:bool
        scatter_dimension_numbers=48:ScatterDimensions replica_groups=49:ReplicaGroup*
        feature_group_count=50 precision_config=51:Precision source_target_pairs=52:SourceTarget*
        domain_entry_sharding=54:OpSharding domain_exit_sharding=55:OpSharding
        constrain_layout=56:bool operand_shapes_with_layout=57:bytes* batch_group_count=58
        triangular_solve_options=59:TriangularSolve is_stable=60:bool
        parameter_replication=61:Replication cholesky_options=62:Cholesky
        comparison_direction=63:string custom_call_has_side_effect=65:bool delta=66
        indices_are_sorted=67:bool frontend_attributes=68:FrontendAttributes
        unique_indices=69:bool rng_algorithm=70 use_global_device_ids=71:bool
        comparison_type=72:string is_cross_program_prefetch=73:bool
        output_operand_aliasing=74:OperandAlias* padding_type=75 custom_call_schedule=76
        custom_call_api_version=77 async_group_id=78 async_execution_thread=79:bytes
        cross_program_prefetch_index=80* k=81 statistics_viz=82:Statistics largest=85:bool
        collective_device_list=87:DeviceList original_value=88:OriginalValue is_composite=89:bool
        ragged_dot_dimension_numbers=90:RaggedDotDimensions result_accuracy=91:Accuracy
        iota_collective_device_list=92:IotaGroups mesh_axes_replica_group_list=93:MeshGroups
        is_reverse=94:bool num_carries=95 is_associative=96 conv_kind=97
        sparsity_config=98:Sparsity backend_config_payload=99:Payload has_dynamic_root=100:bool
        block_scaling_config=101:BlockScaling comparison_order=102:string
        shuffle_mode=103:ShuffleMode""",
    "Window": "dimensions=1:WindowDimension*",
    "WindowDimension": """size=1 stride=2 padding_low=3 padding_high=4 window_dilation=5
        base_dilation=6 window_reversal=7""",
    "ConvolutionDimensions": """kernel_input_feature_dimension=3 kernel_output_feature_dimension=4
        kernel_spatial_dimensions=6* input_batch_dimension=7 input_feature_dimension=8
        output_batch_dimension=9 output_feature_dimension=10 input_spatial_dimensions=11*
        output_spatial_dimensions=12*""",
    "Slice": "start=1 limit=2 stride=3",
    "Padding": "dimensions=1:PaddingDimension*",
    "PaddingDimension": "edge_padding_low=1 edge_padding_high=2 interior_padding=3",
    # The fields of the next six are named as the text names them.
    "DotDimensions": """lhs_contracting_dims=1* rhs_contracting_dims=2* lhs_batch_dims=3*
        rhs_batch_dims=4*""",
    "RaggedDotDimensions": "dot=1:DotDimensions lhs_ragged_dims=2* rhs_group_dims=3*",
    "GatherDimensions": """offset_dims=1* collapsed_slice_dims=2* start_index_map=3*
        index_vector_dim=4 operand_batching_dims=5* start_indices_batching_dims=6*""",
    "ScatterDimensions": """update_window_dims=1* inserted_window_dims=2*
        scatter_dims_to_operand_dims=3* index_vector_dim=4 input_batching_dims=5*
        scatter_indices_batching_dims=6*""",
    "TriangularSolve": "left_side=1:bool lower=2:bool unit_diagonal=3:bool transpose_a=4",
    "Cholesky": "lower=1:bool",
    "Precision": "operand_precision=1* algorithm=2",
    "SourceTarget": "source=1 target=2",
    "Replication": "replicated_at_leaf_buffers=1:bool*",
    "FrontendAttributes": "map=1:FrontendAttribute*",
    "FrontendAttribute": "key=1:bytes value=2:bytes",
    "OperandAlias": "output_shape_index=1* operand_index=2 operand_shape_index=3*",
    "Statistics": "stat_index_to_visualize=1 statistics=2:Statistic*",
    "Statistic": "stat_name=1:string stat_val=2:double",
    "OriginalValue": "elements=1:OriginalLeaf* is_synthetic_call=2:bool call_hierarchy=3:bytes",
    "OriginalLeaf": "shape_index=1* original_array=2:OriginalArray",
    "OriginalArray": "instruction_name=1:bytes shape_index=2*",
    "Accuracy": "mode=1 tolerance=2:Tolerance",
    "Tolerance": "atol=1:double rtol=2:double ulps=3",
    "Sparsity": "lhs=1:SparseOperand rhs=2:SparseOperand",
    "SparseOperand": "num_non_zero=1 block_size=2 dimension=3 stride=4 idx=5",
    "ShuffleMode": "rotate=1:Rotation",
    "Rotation": "shifts=1*",
    "BlockScaling": "lhs=1:ScaledOperand rhs=2:ScaledOperand",
    "ScaledOperand": "scale_idx=1 zero_idx=2* strides=3* steps=4* block_sizes=5*",
}

_DEVICES: Final = {
    "OpSharding": """type=1 tile_shape=2:bytes tile_assignment_dimensions=3*
        tile_assignment_devices=4* tuple_shardings=5:OpSharding* replicate_on_last_tile_dim=6:bool
        metadata=7:bytes* last_tile_dims=8* iota_reshape_dims=9* iota_transpose_perm=10*
        is_shard_group=11:bool shard_group_id=12 shard_group_type=13
        named_sharding=14:NamedSharding""",
    "NamedSharding": """mesh=2:Mesh dim_shardings=3:DimensionSharding* replicated_axes=4:Axis*
        unreduced_axes=5:Axis* metadata=6:bytes* manual_axes=7:Axis* reduction_op=8""",
    "DimensionSharding": "axes=1:Axis* is_closed=2:bool",
    "Mesh": "axes=1:MeshAxis* device_ids=2* iota_transform=3:IotaTransform",
    "MeshAxis": "name=1:string size=2",
    "IotaTransform": "reshape_dims=1* transpose_perm=2*",
    "Axis": "mesh_axis_index=1 sub_axis_info=2:SubAxis",
    "SubAxis": "pre_size=1 size=2",
    "ReplicaGroup": "replica_ids=1*",
    "DeviceList": "replica_groups=1:ReplicaGroup* iota_replica_group_list=2:IotaGroups",
    "IotaGroups": """num_replica_groups=1 num_devices_per_group=2 iota_reshape_dims=3*
        iota_transpose_perm=4*""",
    "MeshGroups": "mesh=1:Mesh axes=2:Axis*",
}

_ASSIGNMENT: Final = {
    "BufferAssignmentProto": """logical_buffers=1:LogicalBufferProto* buffer_aliases=2:BufferAlias*
        buffer_allocations=3:BufferAllocationProto* heap_simulator_traces=4:HeapSimulatorTrace*
        peak_buffers=5:PeakBuffers*""",
    "LogicalBufferProto": "id=1 size=2 defined_at=3:Location color=4",
    "Location": "instruction_name=2:string shape_index=3* instruction_id=4",
    "BufferAlias": "source_buffer_id=1 location=2:Location",
    "BufferAllocationProto": """index=1 size=2 is_thread_local=3:bool
        is_entry_computation_parameter=5:bool parameter_number=6 maybe_live_out=7:bool color=8
        assigned=9:Assigned* parameter_shape_index=10* is_tuple=11:bool is_constant=12:bool
        is_parameter_aliased_with_output=13:bool""",
    "Assigned": "logical_buffer_id=1 offset=2 size=3",
    "HeapSimulatorTrace": """events=1:Event* whole_module_simulation=2:bool
        buffer_allocation_index=3""",
    # The kinds are 0 to allocate, 1 to free and 2 to share.
    "Event": """kind=1 buffer_id=2 computation_name=3:string instruction_name=4:string
        share_with_canonical_id=5""",
    "PeakBuffers": "index=1 logical_buffer_ids=2*",
}

# A cheap view of a module. Protobuf merges the occurrences of a message that is not declared
# to repeat, so one decoding gives a field of all instructions as one list.
_OUTLINE: Final = {
    "ModuleOutline": """computations=3:bytes* host_program_shape=4:ProgramShape
        entry_computation_id=6 input_output_alias=8:Aliases""",
    "ComputationOutline": "instructions=2:InstructionColumns id=5",
    "InstructionColumns": "name=1:string* opcode=2:string* shape=3:bytes* literal=8:bytes*",
}

# From `xplane.proto`. A line's events stay `bytes`, and are decoded in batches as `XEvents`.
_PROFILE: Final = {
    "XLine": "id=1 name=2:bytes timestamp_ns=3 events=4:bytes*",
    "XEvents": "events=4:XEvent*",
    "XEvent": "metadata_id=1 offset_ps=2 duration_ps=3 stats=4:XStat*",
    "XStat": """metadata_id=1 uint64_value=3:uint64 int64_value=4 str_value=5:bytes
        bytes_value=6:bytes ref_value=7""",
    "XMetadataEntry": "key=1 value=2:XMetadata",
    "XMetadata": "name=2:bytes display_name=4:bytes stats=5:XStat*",
    "XNameEntry": "key=1 value=2:XName",
    "XName": "name=2:bytes",
}

_MESSAGES: Final = (
    _CONTAINERS | _HEADER | _VALUES | _ATTRIBUTES | _DEVICES | _ASSIGNMENT | _OUTLINE | _PROFILE
)


@functools.cache
def message_class(name: str) -> Any:
    """Return the class of the message `name`, such as `"BufferAssignmentProto"`."""
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"hloscope.{name}"))


@functools.cache
def _pool() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="hlo", package="hloscope", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for description in fields.split():
            _describe(message.field.add(), description)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return pool


def _describe(field: Any, description: str) -> None:
    declaration, _, kind = description.removesuffix("*").partition(":")
    name, _, number = declaration.partition("=")
    field.name = name
    field.number = int(number)
    field.label = field.LABEL_REPEATED if description.endswith("*") else field.LABEL_OPTIONAL
    if kind in _MESSAGES:
        field.type = field.TYPE_MESSAGE
        field.type_name = f".hloscope.{kind}"
    else:
        field.type = getattr(field, f"TYPE_{(kind or 'int64').upper()}")
