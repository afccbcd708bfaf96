module lanes;
groupshared float slots[64];
public void put(uint at, float value) { slots[at] = value; }
public float get(uint at) { return slots[at]; }
