#define_import_path tools::exchange
var<workgroup> slots: array<u32, 64>;
fn swap(t: u32, value: u32) -> u32 {
    slots[t] = value;
    workgroupBarrier();
    return slots[t ^ 1u];
}
